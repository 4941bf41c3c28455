"""`setup`: the dialogue that sets a device up once, for every campaign to come."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import click

from qfsyncd import api, system
from qfsyncd.cli import glance, service, upkeep
from qfsyncd.cli.common import connect, examples, next_step, progress_bar, say, word
from qfsyncd.cli.watch import BASE_HELP
from qfsyncd.problems import QfError
from qfsyncd.text import plain, some

_NONE = "none"


@click.command(epilog=examples("qfsyncd setup", "qfsyncd setup ~/campaigns --remote ~/Dropbox/qfsyncd"))
@click.argument("directory", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--remote", metavar="BASE", help=BASE_HELP)
@click.option("--no-service", is_flag=True, help="Do not start the daemon at login.")
@click.pass_context
def setup(ctx: click.Context, directory: Path | None, remote: str | None, no_service: bool) -> None:
    """Set this device up, once, for every campaign.

    It watches DIR with auto-pull, installs the service and checks the result. Running it again is safe.
    """
    qf = connect()
    asks = sys.stdin.isatty() and not (directory and remote)
    if directory:
        folders = [api.real_path(directory)]
    elif asks:
        folders = _ask_folders(qf)
    elif not (folders := [one.path for one in qf.config().watched]):
        raise click.UsageError("Give DIR, the folder in which the game makes its campaigns.")
    if remote is not None:
        remote = qf.check_remote(remote, folders).address
    elif asks:
        remote = _ask_remote(qf, folders)
    old = [root for root in qf.old_campaigns(folders) if _ask_to_migrate(root)] if sys.stdin.isatty() else []
    if asks:
        _ask_to_go_ahead(folders, remote, no_service)
    _ask_about_conversation(qf)  # first, or a clone would bring text that the player does not want here
    with progress_bar() as progress:
        done = api.Client(progress=progress, tell=say).set_up(
            folders, remote, migrate=old, service=not no_service
        )
    _show_steps(qf, done)
    _offer_plugin(qf)
    _test_notifications(qf)
    _conclude(done)
    ctx.exit(0 if done.is_sound else 1)


def _ask_folders(qf: api.Client) -> list[Path]:
    offers = {}
    for offer in qf.suggest_folders():
        notes = ["watched already" * offer.is_watched, "Codex's chats" * offer.is_codex]
        offers[str(offer.path)] = ": ".join(
            filter(None, [*notes, some(offer.campaigns) or "no campaign yet"])
        )
    question = "In which folder does the game make its campaigns?"
    if len(offers) > 1:
        question += " You can give several numbers."
    return [Path(place) for place in _choose(question, offers, qf.check_folder, most=len(offers)) if place]


def _ask_remote(qf: api.Client, folders: list[Path]) -> str | None:
    offers = {}
    for offer in qf.suggest_remotes(folders):
        state = "in use" if offer.is_in_use else "has another device's saves" if offer.has_saves else "new"
        moved = "your campaigns have moved away" if offer.is_abandoned else None
        offers[offer.address] = ", ".join(filter(None, [offer.carrier, moved or state]))
    has_one = any(one.remote for one in qf.config().watched if api.real_path(one.path) in folders)
    offers[_NONE] = "leave it as it is" if has_one else "keep them on this device only"
    question = "Where should the saves go? Choose the same on every device."
    chosen = _choose(question, offers, lambda typed: qf.check_remote(typed, folders), most=1)[0]
    return None if chosen == _NONE else chosen


def _choose(
    question: str, offers: dict[str, str], check: Callable[[str], api.Answer], *, most: int
) -> list[str | None]:
    """Ask until the player picks up to `most` offers, or types a place that `check` and they accept."""
    say(question, bold=True)
    numbered = {str(number): offer for number, offer in enumerate(offers, 1)}
    for number, offer in numbered.items():
        click.echo(plain(f"  {number}. {offer} ({offers[offer]})"))
    while True:
        typed: str = click.prompt("Type a number, or drag a folder here", default="1")
        if re.fullmatch(r"[\s(#]*\d[\d\s.,)]*", typed):
            numbers = dict.fromkeys(re.findall(r"\d+", typed))
            if numbers.keys() <= numbered.keys() and len(numbers) <= most:
                return [numbered[number] for number in numbers]
            say(f"There is no choice {typed.strip()}")
            continue
        try:
            answer = check(typed)
        except QfError as error:
            say(word(error.problem).text, fg="yellow")
            continue
        for doubt in answer.doubts:
            say(word(doubt).text, fg="yellow")
        if not answer.doubts or click.confirm(plain(f"Use {answer.address}?"), default=False):
            return [answer.address]


def _ask_to_migrate(root: Path) -> bool:
    say(f"{root.name} is from Questforge 1.2, and can be sent only once it is migrated.", bold=True)
    return click.confirm("Migrate it? Every file is kept, and you play on as before.", default=True)


def _ask_to_go_ahead(folders: list[Path], remote: str | None, no_service: bool) -> None:
    for folder in folders:
        say(f"qfsyncd will keep every turn of each campaign in {folder}, now and later.")
    if remote:
        say(f"It will send them to {remote}, and take newer saves and new campaigns from there.")
    if not no_service:
        say("It will run in the background, from now on and at every login.")
    if not click.confirm("Go ahead?", default=True):
        raise QfError("setup-declined")


def _show_steps(qf: api.Client, done: api.SetupResult) -> None:
    for migrated in done.migrated:
        say(f"Migrated {migrated.plan.root}.")
        for warning in migrated.plan.warnings:
            say(f"  {word(warning).text}", fg="yellow")
    if done.service:
        service.show_installed(qf, done.service)
    for failure in done.failures:
        say(word(failure).text, fg="red")
    for found in done.findings:
        upkeep.show_finding(found)


def _offer_plugin(qf: api.Client) -> None:
    say()
    say("To have each device catch up before you play, add the plugin to your game's chat.", bold=True)
    for offer in qf.prepare_plugin():
        say(f"  For {offer.title}:" if offer.can_install else f"  {word(offer.by_hand).text} Or run:")
        for command in offer.commands:
            say(f"    {' '.join(map(system.quote, command))}")
        if offer.can_install and sys.stdin.isatty() and click.confirm("  Run these now?", default=True):
            try:
                qf.install_plugin(offer.host)
            except QfError as error:
                say(f"  {word(error.problem).text}", fg="red")
                continue
        say(f"  {word(offer.last_step).text}")


def _ask_about_conversation(qf: api.Client) -> None:
    if sys.stdin.isatty() and (question := qf.conversation_question()):
        qf.keep_conversation(click.confirm(word(question).text, default=False))


def _test_notifications(qf: api.Client) -> None:
    try:
        if sent := qf.send_test_notification():
            say(word(sent).text)
    except QfError as error:
        say(word(error.problem).text, fg="yellow")


def _conclude(done: api.SetupResult) -> None:
    overview, folders = done.overview, [one.folder for one in done.watched]
    say()
    say("Now protected:" if overview["daemon"] else "Protected whenever the daemon runs:", bold=True)
    for report in overview["campaigns"]:
        why = "" if report["state"] in ("synced", "local") else f" {report['reason'] or ''}"
        say(f"  {report['name']} ({report['path']}): {report['state']}.{why}")
    for folder in folders:
        where = f"with a copy in {folder.remote}" if folder.remote else "on this device only"
        say(f"  Every new campaign in {folder.path}, {where}.")
    for line in glance.gap_lines(overview):
        click.echo(line)
    for warning in done.warnings:
        say(word(warning).text, fg="yellow")
    if not overview["daemon"]:
        next_step("start the daemon with `qfsyncd service install`, or `qfsyncd run`.")
    elif folders[0].remote:
        next_step("play. On each other device, run `qfsyncd setup` and choose the same remote.")
    else:
        next_step(
            f"`qfsyncd setup {system.quote(str(folders[0].path))} --remote BASE` keeps a copy elsewhere."
        )
