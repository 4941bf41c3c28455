"""Set-up, and moving to another cloud: the folders, the cloud, a last look, and what is protected.

The answers so far travel in the address, and nothing changes before the last step.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from flask import Blueprint, abort, current_app, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from qfsyncd import api
from qfsyncd.api import Problem, QfError
from qfsyncd.problems import FAILURES, LoginNeeded, explained
from qfsyncd.web import conversation, picker, state, work
from qfsyncd.web.context import Notice, site, word

routes = Blueprint("setup", __name__, url_prefix="/setup")
routes.register_blueprint(conversation.routes)
GOOGLE = "google"  # the answer that means our folder in Google Drive, reached without its app


class Scope(NamedTuple):
    """What a cloud is being chosen for."""

    folders: list[Path]
    key: str | None  # the campaign from which the player came
    is_move: bool  # or else it is set-up

    @property
    def arguments(self) -> dict[str, Any]:
        if self.is_move:
            return {"key": self.key} if self.key else {}
        return {"watch": [str(folder) for folder in self.folders]}

    @property
    def fields(self) -> list[tuple[str, str]]:
        if self.is_move:
            return list(self.arguments.items())
        return [("watch", str(folder)) for folder in self.folders]


class Outcome(NamedTuple):
    title: str
    gaps: list[Problem]
    failures: list[Problem]
    warnings: list[Problem]
    plugins: list[api.PluginOffer] | None = None  # None after a move
    notification: Problem | None = None


@routes.before_app_request
def lead_newcomer_here() -> Response | None:
    """Lead from the overview to set-up on a device that keeps nothing, unless there is something to show."""
    if request.endpoint != "pages.overview" or request.args or work.unseen_work():
        return None
    loaded = site().client.config()
    return None if loaded.campaigns or loaded.watched else redirect(url_for("setup.start"), 303)


@routes.get("")
def start() -> str:
    return _folders_page()


@routes.get("/folder")
def pick_folder() -> str:
    lead = "Choose the folder in which the game makes its campaigns. On a new device, an empty one will do."
    back = url_for(".start")
    return picker.show("Where are your campaigns?", lead, back, method="get", cancel=back)


@routes.get("/cloud")
def cloud() -> Response | str:
    scope = _scope()
    if "answered" in request.args and scope.is_move:
        return _folders_page(unanswered=True)
    if not (scope.folders or scope.key):
        return redirect(url_for(".start"), 303)
    return _cloud_page(scope)


@routes.get("/cloud/folder")
def pick_cloud() -> str:
    scope = _scope()
    return picker.show(
        "Where should the saves go?",
        "Choose a folder that a sync program carries, or one on another disk.",
        url_for(".review"),
        method="get",
        fields=scope.fields,
        cancel=url_for(".cloud", **scope.arguments),
    )


@routes.get("/review")
def review() -> Response | str:
    scope, client = _scope(), site().client
    typed = next(
        filter(None, (request.args.get(name, "").strip() for name in ("address", "remote", "folder"))), ""
    )
    if not typed:
        return _cloud_page(scope, unanswered=True)
    try:
        answer = (
            api.Answer(client.drive_remote())
            if typed == GOOGLE
            else client.check_remote(typed, scope.folders)
        )
        waiting = client.waiting_campaigns(answer.address) if answer.address else []
    except LoginNeeded:
        return redirect(url_for("drive.start", remote=typed, **scope.arguments), 303)
    except FAILURES as raised:
        return _cloud_page(scope, trouble=explained(raised).problem)
    if scope.is_move and not answer.address:
        return _cloud_page(scope, unanswered=True)
    watched = {api.real_path(one.path): one.remote for one in client.config().watched}
    return render_template(
        "setup_review.html",
        scope=scope,
        answer=answer,
        waiting=waiting,
        campaign=scope.key and site().name(scope.key),
        is_as_before=all(watched.get(folder) == answer.address for folder in scope.folders),
        has_remote=any(map(watched.get, scope.folders)),
        carried=[] if scope.is_move else client.carried_folders(scope.folders),
        old=[] if scope.is_move else client.old_campaigns(scope.folders),
        question=None if scope.is_move else client.conversation_question(),
    )


@routes.post("")
def set_up() -> Response:
    scope, form = _scope(), request.form
    if scope.is_move:
        abort(400, "No folder was chosen.")

    def task(client: api.Client) -> Response:
        wanted = form.getlist("migrate")
        old = [root for root in client.old_campaigns(scope.folders) if str(root) in wanted]
        try:
            if "asked" in form:  # first, or a clone would bring text that the player does not want here
                client.keep_conversation("conversation" in form)
            done = client.set_up(
                scope.folders, form.get("remote") or None, migrate=old, service="service" in form
            )
        except FAILURES as raised:
            return _failed("Set-up did not finish.", raised, scope)
        failures = [*done.failures, *(found.problem for found in done.findings)]
        warnings = [*done.warnings, *(one for migrated in done.migrated for one in migrated.plan.warnings)]
        plugins = []
        try:
            plugins = client.prepare_plugin()
        except QfError as error:
            failures.append(error.problem)
        title = "This device is set up" if done.is_sound else "Set up, with something left to do"
        warnings += _left_behind(done.watched)
        return _conclude(Outcome(title, _gaps(done.watched), failures, warnings, plugins, _notify(client)))

    return work.run("Setting this device up", task)


@routes.post("/move")
def move() -> Response:
    scope, remote = _scope(), request.form["remote"]
    name = scope.key and site().name(scope.key)
    folders = scope.folders if not name or request.form.get("which") == "all" else []

    def task(client: api.Client) -> Response:
        try:
            watched = client.watch_all(folders, remote)
            warnings = _left_behind(watched) + [one for done in watched for one in client.cautions_for(done)]
            # A watched folder leaves a campaign with a remote of its own, but this one was asked for.
            gaps = [
                one
                for one in _gaps(watched)
                if (one.code, one.facts.get("campaign")) != ("linked-elsewhere", name)
            ]
            if name and (not watched or gaps != _gaps(watched)):
                warnings += client.move_campaign(name, (watched and watched[0].folder.remote) or remote)
        except FAILURES as raised:
            return _failed("The move did not finish.", raised, scope)
        is_whole = not any(gap["fails"] for one in watched for gap in one.gaps)
        title = "The place for your saves is set" if is_whole else "Not everything has moved yet"
        return _conclude(Outcome(title, gaps, [], warnings))

    return work.run("Moving your saves", task)


@routes.get("/done/<int:number>")
def done(number: int) -> Response | str:
    if number >= len(_outcomes()):  # from an earlier run of the page
        return redirect(url_for("pages.overview"), 303)
    outcome, live = _outcomes()[number], state.now()
    return render_template(
        "setup_done.html",
        outcome=outcome,
        number=number,
        live=live,
        gaps=[*outcome.gaps, *(one for one in map(api.problem_of_gap, live.gaps) if one not in outcome.gaps)],
        watched=site().client.config().watched,
    )


@routes.post("/done/<int:number>/plugin")
def add_plugin(number: int) -> Response:
    def task(client: api.Client) -> Response:
        try:
            client.install_plugin(request.form["host"])
            notice = Notice("The plugin was added. One step is left, which only you can take: see below.")
        except FAILURES as raised:
            notice = Notice("", "bad", problem=explained(raised).problem)
        return tell(notice, ".done", number=number)

    return work.run("Adding the plugin", task)


@routes.post("/done/<int:number>/notification")
def notify(number: int) -> Response:
    return tell(Notice("", "warn", problem=_notify(site().client)), ".done", number=number)


@routes.app_template_filter()
def cloud_name(address: str) -> str:
    """Name a remote as a player would. A folder is known by its path."""
    return "Google Drive" if address.startswith(("drive:", "https://")) else address.removeprefix("rclone:")


def tell(notice: Notice, page: str, **arguments: Any) -> Response:
    """Redirect to a page with a notice."""
    site().notices.append(notice)
    return redirect(url_for(page, told=site().notices.index(notice), **arguments), 303)


def _scope() -> Scope:
    """Read the answers so far. With no folder among them, what is kept already is being moved."""
    client, key = site().client, request.values.get("key")
    if given := request.values.getlist("watch"):
        return Scope([Path(client.check_folder(one).address or one) for one in given], None, is_move=False)
    if key:
        return Scope(list(filter(None, [client.folder_watching(site().name(key))])), key, is_move=True)
    return Scope([api.real_path(one.path) for one in client.config().watched], None, is_move=True)


def _folders_page(*, unanswered: bool = False) -> str:
    client = site().client
    picked = client.check_folder(request.args["folder"]) if request.args.get("folder") else None
    offers = client.suggest_folders()
    usual = [str(one.path) for one in offers if one.is_watched] + ([str(picked.address)] if picked else [])
    ticked = request.args.getlist("watch") or usual or [str(offers[0].path)]
    known = {str(one.path) for one in offers}
    others = [Path(one) for one in ticked if one not in known]
    return render_template(
        "setup_folders.html",
        offers=offers,
        others=others,
        ticked=ticked,
        picked=picked,
        unanswered=unanswered,
    )


def _cloud_page(scope: Scope, *, trouble: Problem | None = None, unanswered: bool = False) -> str:
    client, waiting = site().client, {}
    offers = client.suggest_remotes(scope.folders)
    for offer in offers:
        with suppress(*FAILURES):  # choosing it says why
            waiting[offer.address] = client.waiting_campaigns(offer.address) if offer.has_saves else []
    present = [] if scope.is_move else [one for one in offers if one.is_in_use]
    others = [one for one in offers if not one.is_in_use and not one.is_abandoned]
    likeliest = next((one.address for one in present + others), None)
    return render_template(
        "setup_cloud.html",
        scope=scope,
        offers=offers,
        waiting=waiting,
        chosen=request.args.get("remote", likeliest),
        trouble=trouble,
        unanswered=unanswered,
    )


def _failed(text: str, raised: QfError | OSError, scope: Scope) -> Response:
    return tell(Notice(text, "bad", problem=explained(raised).problem), ".cloud", **scope.arguments)


def _gaps(watched: list[api.Watched]) -> list[Problem]:
    return [api.problem_of_gap(gap) for one in watched for gap in one.gaps]


def _left_behind(watched: list[api.Watched]) -> list[Problem]:
    """List the outcomes that ask something of the player. The rest only say what was done."""
    return [outcome for one in watched for outcome in one.outcomes if word(outcome).advice]


def _notify(client: api.Client) -> Problem | None:
    try:
        return client.send_test_notification()
    except QfError as error:
        return error.problem


def _conclude(outcome: Outcome) -> Response:
    _outcomes().append(outcome)
    return redirect(url_for(".done", number=len(_outcomes()) - 1), 303)


def _outcomes() -> list[Outcome]:
    outcomes: list[Outcome] = current_app.extensions.setdefault("setup", [])
    return outcomes
