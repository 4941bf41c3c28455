"""Where a campaign stands, from a fresh scan and what history remembers. Only `refresh` asks the remote."""

from contextlib import suppress
from dataclasses import dataclass, field

from qfsyncd import system
from qfsyncd.campaigns.campaign_mode import git
from qfsyncd.history.entry import Entry
from qfsyncd.history.sync_state import LinkState, Local
from qfsyncd.home import Home
from qfsyncd.problems import FAILURES, ConcurrentChange, Damaged, Problem, TooNew, explained
from qfsyncd.sync import checkout, policy, push, story
from qfsyncd.sync.attachments import keep, progress
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.packs.index import not_on_remote
from qfsyncd.sync.report import Live, StateFacts, Verdict, decide_state, differs
from qfsyncd.sync.save import catch_up
from qfsyncd.sync.snapshot import missed_saves
from qfsyncd.sync.transfer import transferring
from qfsyncd.sync.worktree import WorktreeState, missing, name_warnings, read_worktree


@dataclass
class Status:
    """Where a campaign stands, before anything is put into words. What could not be read stays empty."""

    verdict: Verdict = Verdict("pending")  # noqa: RUF009
    has_daemon: bool = False
    worktree: WorktreeState | None = None
    local: Local = field(default_factory=Local)
    link: LinkState = field(default_factory=LinkState)
    head: Entry | None = None
    last_good: str = ""  # the `id` of the newest save that is not damaged
    unpushed_since: float | None = None
    saves_not_on_remote: int = 0
    saves_without_content: int = 0
    undone: story.Undone | None = None
    warnings: list[Problem] = field(default_factory=list)


def assess(campaign: Campaign, activity: policy.Activity | None = None, live: Live | None = None) -> Status:
    """Scan the folder and decide the campaign's state. A failure to read it becomes the verdict.

    The daemon passes `activity` and `live`, so that its waits and failures show.
    """
    live = live or (Live() if activity else None)
    found = Status(has_daemon=live is not None or _daemon_runs(campaign.home))
    try:
        if live is None and checkout.needs_recovery(campaign):
            with campaign.lock("folder"):
                checkout.recover(campaign)
        worktree = found.worktree = read_worktree(campaign)
        found.local = worktree.local if worktree else campaign.local()
        _read_history(campaign, found)
        if worktree:
            found.warnings += name_warnings(worktree.scan, campaign.history.attachments.paths())
            found.warnings += keep.warnings(campaign) + progress.warnings(
                campaign, has_daemon=found.has_daemon
            )
            facts = _facts(worktree, found, activity, live)
        else:
            last_good = found.last_good if campaign.root_can_be_made() else ""
            facts = StateFacts(campaign.name, missing=missing(campaign), last_good=last_good, live=live)
    except FAILURES as raised:
        is_passing = isinstance(raised, ConcurrentChange)
        fault = ConcurrentChange("files-changing") if is_passing else explained(raised, campaign.root)
        found.worktree, facts = None, StateFacts(campaign.name, fault=fault, live=live)
    found.verdict = decide_state(facts)
    if not campaign.kind.manifest_in_folder:
        found.verdict = _allowing_for_git(campaign, found)
    return found


def refresh(campaign: Campaign) -> None:
    """Poll the remote, so that the next status is about it as it is now. Sends and pulls nothing."""
    if not campaign.config.remote or campaign.config.paused:
        return
    with suppress(*FAILURES):
        with transferring(campaign) as sync_state:  # which stores a failure for status
            with campaign.lock("folder"):
                catch_up(campaign)
            push.check(campaign, sync_state, "idle")
        if not sync_state.outcome.condition:
            progress.recheck(campaign)


def _allowing_for_git(campaign: Campaign, found: Status) -> Verdict:
    """Say why a tracked quest stays behind, and take neither `git pull` nor `git switch` for trouble."""
    root, verdict, problem = campaign.root, found.verdict, found.verdict.problem
    if verdict.state == "conflict" and found.link.outcome.condition == "behind" and git.tracks(root):
        # Git may have brought that very save, which only the next transfer can tell.
        return Verdict("pending", Problem.of("remote-unchecked", actions=("sync",)))
    if verdict.state == "behind" and git.tracks(root):
        why = Problem.of("quest-behind-in-git", inner=problem, campaign=campaign.name, actions=("pull",))
        return Verdict("behind", why)
    cause = problem and problem.facts.get("inner", problem)
    is_older = isinstance(cause, Problem) and cause.code in ("folder-went-back", "most-files-gone")
    if (is_older or verdict.state == "missing") and git.is_as_committed(root):
        return Verdict("pending", Problem.of("quest-on-another-branch", path=root))
    return verdict


def _daemon_runs(home: Home) -> bool:
    try:
        with system.connect(home.socket, 1):
            return True
    except OSError:
        return False


def _read_history(campaign: Campaign, found: Status) -> None:
    """Fill in what history knows, which holds whether or not the folder is there."""
    history = campaign.history
    found.link, found.head = campaign.link_state(), history.entry(found.local.latest_stored)
    if last_good := history.entry(found.local.last_good):
        found.last_good = last_good.id
    found.warnings += [Problem.of("old-history-remains", path=path) for path in history.db.set_aside_files()]
    if found.head is None:
        return
    verified = found.link.verified.seq
    if campaign.config.remote and verified != found.head.seq:
        oldest = history.find.first_own_from((verified or 0) + 1) or found.head
        found.unpushed_since = max(oldest.kept_at, found.link.linked_at)
    found.saves_without_content = sum(map(len, missed_saves(campaign)))
    found.saves_not_on_remote = _count_only_here(campaign, verified)
    found.warnings += history.sync_state.history_sync(campaign.config.remote).warnings
    try:
        if undone := story.undone(campaign):
            found.undone = undone
            found.warnings.append(undone.problem)
    except Damaged as error:
        found.warnings.append(error.problem)


def _count_only_here(campaign: Campaign, verified: int | None) -> int:
    """Count the saves that no pack has, less those that were sent to this remote last or came from it."""
    history, remote = campaign.history, campaign.config.remote
    unpacked = [seq for seq in not_on_remote(campaign) if seq != verified]
    if not unpacked or history.sync_state.history_sync(remote).address != remote:
        return len(unpacked)
    return sum(not history.packs.is_taken(entry.pair) for entry in map(history.entry, unpacked) if entry)


def _restoring_mends(worktree: WorktreeState) -> bool:
    """Whether a restore would make the folder valid. It replaces only campaign files that it can read."""
    campaign, fault = worktree.campaign, worktree.listed.fault
    if not worktree.problem or worktree.scan.unread:
        return False
    if fault and (isinstance(fault, TooNew) or isinstance(fault.__cause__, OSError)):
        return False
    return campaign.kind.stray_problem(campaign.root, worktree.view, worktree.scan.strays) is None


def _facts(
    worktree: WorktreeState, found: Status, activity: policy.Activity | None, live: Live | None
) -> StateFacts:
    campaign, local, outcome = worktree.campaign, worktree.local, found.link.outcome
    listed = worktree.listed.save
    timing = activity.timing(worktree.fingerprint, system.elapsed()) if activity else policy.Timing()
    if activity and worktree.changed:
        timing = timing._replace(turn_left=campaign.turns.seconds_left())
    waiting = progress.waiting(campaign, (live or Live()).hints, worktree.scan.files)
    return StateFacts(
        campaign.name,
        last_good=found.last_good if _restoring_mends(worktree) else "",
        is_applying=local.intent is not None,
        trouble=worktree.trouble,
        changed=worktree.changed,
        is_saved_by_game=listed is not None
        and worktree.relation == "forward"
        and not differs(listed.files, worktree.scan.files),
        waiting_for=policy.decide_autosave(worktree.facts, timing, campaign.settings).waiting_for,
        turn_seconds=campaign.settings.turn_seconds,
        is_followed=campaign.config.follow,
        is_arriving=worktree.may_be_partial and listed is not None,
        paused=campaign.config.paused,
        has_remote=bool(campaign.config.remote),
        outcome=outcome,
        outcome_is_overdue=abs(system.now() - outcome.since) >= campaign.settings.not_whole_seconds,
        has_taken_theirs=all(side.pair in campaign.history.lineage for side in outcome.theirs),
        has_played_since=local.latest_revision is None or local.latest_revision.save_id != outcome.judged,
        is_verified=found.link.verified.seq == local.latest_stored,
        daemon_runs=found.has_daemon,
        media_waiting=len(waiting),
        media_needs_pull=progress.needs_pull(campaign, waiting),
        unprotected=progress.unprotected(campaign),
        live=live,
    )
