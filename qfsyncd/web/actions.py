"""The buttons. Each is a POST that calls what the matching command calls, then leads to a page."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, abort, redirect, request, url_for
from werkzeug.wrappers import Response

from qfsyncd.errors import QfError, from_os
from qfsyncd.sync import (
    link,
    media,
    pull,
    registry,
    resolve,
    restore,
    save,
    standing,
    status,
    syncing,
    timeline,
)
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import look
from qfsyncd.text import plain
from qfsyncd.web import offers
from qfsyncd.web.context import Notice, entry_of, site

routes = Blueprint("actions", __name__)


@routes.post("/spoilers")
def spoilers() -> Response:
    site().spoilers = request.form["spoilers"] == "on"
    back = request.form.get("back", "")
    is_ours = back.startswith("/") and back.isprintable()
    return redirect(request.script_root + (back if is_ours else "/"), 303)


@routes.post("/campaigns/<key>/saves/<wanted>/pin")
def pin(key: str, wanted: str) -> Response:
    label = None if "unpin" in request.form else plain(request.form.get("note", "").strip()) or "by hand"
    with site().open(key) as campaign:
        timeline.pin(campaign, entry_of(campaign, wanted), label)
    said = "Pinned. It will be kept through every compaction." if label else "Unpinned."
    return _onward(Notice(said), "pages.save", key=key, wanted=wanted)


@routes.post("/campaigns/<key>/saves/<wanted>/restore")
def restore_save(key: str, wanted: str) -> Response:
    def work(campaign: Campaign) -> str:
        entry = entry_of(campaign, wanted)
        _require_shown(status.status(campaign), "ours")
        made = restore.restore(campaign, entry)
        what = "the draft" if entry.draft else f"revision {entry.revision}"
        return f"Restored {what} as revision {made.revision}. What was there before is still in the timeline."

    return _act(key, work)


@routes.post("/campaigns/<key>/<action>")
def act(key: str, action: str) -> Response:
    if action not in _ACTIONS:
        abort(404)

    def work(campaign: Campaign) -> str:
        report, present = status.status(campaign), look(campaign)
        _require_shown(report, "ours", "theirs")
        choices = offers.choices(report, folder_held=bool(present and present.hold))
        if action not in ("sync", "resume", *choices):
            raise standing.moved_on()
        return _ACTIONS[action](campaign)

    return _act(key, work)


def _require_shown(report: status.Report, *sides: str) -> None:
    if any(request.form.get(side) != offers.marks(report)[side] for side in sides):
        raise standing.moved_on()


def _act(key: str, work: Callable[[Campaign], str]) -> Response:
    with site().acting, site().open(key) as campaign:
        try:
            notice = Notice(work(campaign))
        except (QfError, OSError) as raised:
            error = from_os(raised, campaign.root) if isinstance(raised, OSError) else raised
            notice = Notice(str(error), failed=True)
        finally:
            site().daemon.wake(campaign.name)
    report = site().live(key).reports[key]
    if notice.text == report["reason"]:  # the page says it already
        notice = Notice("That did not settle it.", failed=True)
    return _onward(
        notice, "pages.decide" if offers.STATES[report["state"]].choice else "pages.campaign", key=key
    )


def _onward(notice: Notice, page: str, *, key: str, wanted: str | None = None) -> Response:
    """The address holds only the notice's number, so no link can put words on the page."""
    notices = site().notices
    notices.append(notice)
    return redirect(url_for(page, key=key, wanted=wanted, told=notices.index(notice)), 303)


def _keep(side: resolve.Side, campaign: Campaign) -> str:
    made, other = resolve.resolve(campaign, side, shown=request.form["theirs"])
    media.carry(campaign, receive=side == "remote")
    whose = "this device's" if side == "local" else "the remote's"
    kept = f"Kept {whose} side{f' as revision {made.revision}' if made else ''}."
    return f"{kept} The other side is still in the timeline, and can be restored." if other else kept


def _pull(campaign: Campaign) -> str:
    pulled = pull.pull(campaign, shown=request.form["theirs"])
    media.carry(campaign, send=False, receive=True)
    return f"Pulled revision {pulled.revision}." if pulled else "The remote has no newer save."


def _force(campaign: Campaign) -> str:
    made = save.save(campaign, force=True)
    return f"Kept the folder as it is{f', as revision {made.revision}' if made else ''}."


def _sync(campaign: Campaign) -> str:
    done = syncing.sync(campaign)
    steps = (
        done.saved and f"Saved revision {done.saved.revision}.",
        done.pulled and f"Pulled revision {done.pulled.revision}.",
        done.pushed.pair and f"Verified revision {done.pushed.pair.revision} on the remote.",
    )
    return " ".join(step for step in steps if step) or "Nothing has changed since the last save."


def _resume(campaign: Campaign) -> str:
    registry.update(campaign.home, campaign.config, paused=None)
    return "Transfers are on again."


def _unlink(campaign: Campaign) -> str:
    link.unlink(campaign)
    return "This campaign has no remote now. What is on the old one is untouched."


_ACTIONS: dict[str, Callable[[Campaign], str]] = {
    "keep-local": partial(_keep, "local"),
    "keep-remote": partial(_keep, "remote"),
    "pull": _pull,
    "force": _force,
    "sync": _sync,
    "resume": _resume,
    "unlink": _unlink,
}
