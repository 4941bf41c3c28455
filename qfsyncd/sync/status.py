"""Where a campaign stands, from a fresh scan and what history remembers. Never touches the remote."""

from typing import Any, NamedTuple

from qfsyncd import system
from qfsyncd.config import CampaignConfig, Settings
from qfsyncd.errors import Damaged, Moved, QfError, from_os
from qfsyncd.history.entry import Entry
from qfsyncd.home import Home
from qfsyncd.saveset import revision
from qfsyncd.saveset.manifest import pair_of
from qfsyncd.sync import apply, media, policy, standing, timeline
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.look import Look, look, missing
from qfsyncd.sync.state import Link
from qfsyncd.text import count

Report = dict[str, Any]
STATES = (
    "synced",
    "local",
    "pending",
    "syncing",
    "behind",
    "conflict",
    "held",
    "invalid",
    "missing",
    "offline",
    "paused",
)


class Verdict(NamedTuple):
    state: str
    reason: str = ""
    advice: str = ""


def status(campaign: Campaign, activity: policy.Activity | None = None) -> Report:
    """`activity` is the daemon's, whose waits then show as `pending`."""
    report = _blank(campaign.config)
    try:
        verdict = _fill(campaign, activity, report)
    except Moved:
        verdict = Verdict("pending", "Files are changing.")
    except (QfError, OSError) as raised:
        error = from_os(raised, campaign.root) if isinstance(raised, OSError) else raised
        verdict = Verdict("invalid", error.cause, error.advice)
    return with_verdict(report, verdict)


def of_entry(home: Home, entry: CampaignConfig, settings: Settings) -> Report:
    """Without the daemon."""
    try:
        with Campaign(home, entry, settings) as campaign:
            return status(campaign)
    except QfError as error:
        return refused(entry, error)


def refused(entry: CampaignConfig, error: QfError) -> Report:
    return with_verdict(_blank(entry), Verdict("invalid", error.cause, error.advice))


def _blank(entry: CampaignConfig) -> Report:
    unknown = ("state", "reason", "cause", "next", "revision", "saveId", "savedAt", "verifiedAt", "summary")
    return {
        "name": entry.name,
        "path": str(entry.path),
        "kind": entry.kind,
        **dict.fromkeys((*unknown, "conflict", "incoming", "remoteCondition", "unpushedSince", "shown")),
        "remote": entry.remote,
        "autoPull": entry.auto_pull,
        "follow": entry.follow,
        "paused": entry.paused,
        "saved": False,
        "warnings": [],
    }


def with_verdict(report: Report, verdict: Verdict) -> Report:
    return report | {
        "state": verdict.state,
        "reason": f"{verdict.reason} {verdict.advice}".strip() or None,
        "cause": verdict.reason or None,
        "next": verdict.advice or None,
    }


def _fill(campaign: Campaign, activity: policy.Activity | None, report: Report) -> Verdict:
    if activity is None and campaign.local().intent:
        with campaign.lock("folder"):
            apply.finish_interrupted(campaign)
    present, state, link = look(campaign), campaign.local(), campaign.link()
    state = present.state if present else state
    head = campaign.history.entry(state.head)
    report["revision"], report["saveId"] = state.tip or (None, None)
    report["verifiedAt"] = link.verified_at and revision.timestamp(link.verified_at)
    report["remoteCondition"] = link.condition or None
    report["unpushedSince"] = _unpushed_since(campaign, link, head)
    report["warnings"] = [
        f"A damaged history file was set aside as {path}. Delete it when you no longer need it."
        for path in campaign.history.db.set_aside_files()
    ]
    if head:
        report["savedAt"] = head.saved_at
        try:
            place = timeline.summary(campaign, head)
            report.update(place.details | report | {"summary": place.headline})
        except Damaged as error:
            report["warnings"].append(str(error))
    if present is None:
        gone = missing(campaign)
        return Verdict("missing", gone.cause, gone.advice)
    report["warnings"] += campaign.kind.warnings(present.view, timeline.earlier_views(campaign))
    report["shown"] = {
        "ours": standing.mark(
            [repr(sorted(present.files.items())) if present.changed else "", report["saveId"] or ""]
        ),
        "theirs": standing.mark(side["saveId"] for side in link.theirs),
    }
    report["saved"] = not (present.changed or present.trouble)
    verdict = _judge(present, link, activity)
    if verdict.state in ("conflict", "behind"):
        report["conflict" if verdict.state == "conflict" else "incoming"] = _sides(present, link, head)
    return verdict


def _judge(present: Look, link: Link, activity: policy.Activity | None) -> Verdict:
    campaign, state = present.campaign, present.state
    if state.intent:
        stalled = link.condition == "offline"
        cause = f"A pull, restore or resolve is being finished. {link.cause if stalled else ''}".strip()
        return Verdict("pending", cause, link.advice if stalled else "")
    timing = activity.timing(present.fingerprint, system.elapsed()) if activity else policy.Timing()
    decision = policy.decide(present.facts, timing, campaign.settings)
    if (trouble := present.trouble) and not decision.waiting_for:
        return Verdict("held" if present.hold else "invalid", trouble.cause, trouble.advice)
    if campaign.config.paused:
        return Verdict(
            "paused", "Transfers are paused. Saving goes on.", f"Run `qfsyncd resume {campaign.ref}`."
        )
    if campaign.config.remote and (found := _judge_remote(present, link)):
        return found
    if present.changed or trouble:
        return _unsaved(present, decision, activity is not None)
    if not campaign.config.remote:
        return Verdict(
            "local",
            "Saved on this device only.",
            f"To keep a copy elsewhere, run `qfsyncd link {campaign.ref} REMOTE`.",
        )
    advice = (
        ""
        if activity
        else f"Run `qfsyncd sync {campaign.ref}`, or `qfsyncd service install` to have it done for you."
    )
    if link.verified != state.head or link.unsure:
        return Verdict("pending", "Saved here, and waiting to be verified on the remote.", advice)
    if files := media.waiting(present):
        return Verdict(
            "pending", f"The save is verified. {count(len(files), 'media file')} still to copy.", advice
        )
    return Verdict("synced")


def _judge_remote(present: Look, link: Link) -> Verdict | None:
    campaign = present.campaign
    tip = present.state.tip
    match link.condition:
        case "":
            return None
        case "ahead" | "conflict":
            theirs = [side for side in link.theirs if pair_of(side) not in campaign.history.lineage]
            if not theirs:
                return Verdict(
                    "pending",
                    "Waiting for a fresh look at the remote.",
                    f"Run `qfsyncd sync {campaign.ref}`.",
                )
            if link.condition == "ahead" and tip and tip.save_id == link.judged and not present.changed:
                return Verdict("behind", link.cause, link.advice)
            conflict = standing.conflict(campaign, link)
            return Verdict("conflict", conflict.cause, conflict.advice)
        case "not-whole":
            overdue = abs(system.now() - link.since) >= campaign.settings.not_whole_seconds
            return Verdict("held" if overdue else "pending", link.cause, link.advice)
        case "held":
            return Verdict("held", link.cause, link.advice)
        case "offline" | "login":
            return Verdict("offline", link.cause, link.advice)


def _unsaved(present: Look, decision: policy.Decision, watched: bool) -> Verdict:
    campaign = present.campaign
    save = f"Run `qfsyncd {'sync' if campaign.config.remote else 'save'} {campaign.ref}`"
    if not watched:
        return Verdict("pending", "There are unsaved changes, and the daemon is not running.", f"{save}.")
    if decision.waiting_for == "commit":
        seconds = f"{campaign.settings.turn_seconds:g}"
        return Verdict("pending", f"Waiting for the game to commit its turn, or for {seconds} s of quiet.")
    if decision.waiting_for == "user":
        why = "another tool carries this folder" if campaign.config.follow else "autosave is off"
        return Verdict(
            "pending", f"Changes are kept as a draft, because {why}.", f"{save} to make a save of them."
        )
    return Verdict("pending", "Waiting for the files to be quiet.")


def _unpushed_since(campaign: Campaign, link: Link, head: Entry | None) -> float | None:
    if not campaign.config.remote or head is None or link.verified == head.seq:
        return None
    oldest = campaign.history.first(
        "seq = (SELECT min(seq) FROM entries WHERE own AND seq > ?)", link.verified or 0
    )
    return max((oldest or head).kept_at, link.linked_at)


def _sides(present: Look, link: Link, head: Entry | None) -> dict[str, Any]:
    """Both sides, for a player to choose between."""
    campaign = present.campaign

    def since(number: int | None) -> int | None:
        return number - link.parted if number and link.parted else None

    ours: dict[str, Any] = {"unsaved": present.changed}
    if head:
        ours |= {"id": head.id, "revision": head.revision, "saveId": head.save_id, "savedAt": head.saved_at}
        ours |= {"session": head.session, "scene": head.scene, "device": campaign.settings.device_name}
        ours |= {"turns": since(head.revision), "summary": timeline.summary(campaign, head).headline}
    theirs, differences = [], list[str]()
    for side in link.theirs:
        entry = campaign.history.entry(side["seq"])
        label = timeline.summary(campaign, entry).headline if entry else side["scene"]["label"]
        theirs.append(
            {key: value for key, value in side.items() if key != "seq"}
            | {"turns": since(side["revision"]), "summary": label}
        )
        if entry and not differences:
            differences = [change.text for change in timeline.from_folder(present, entry)]
    return {
        "partedAt": link.parted,
        "local": ours,
        "remote": theirs[0],
        "others": theirs[1:],
        "differences": differences,
    }
