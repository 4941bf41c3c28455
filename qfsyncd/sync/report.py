"""The shape of a status report, and the pure decision of a campaign's state, reason and actions."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, get_args

import msgspec

from qfsyncd.history.sync_state import Outcome
from qfsyncd.problems import ConcurrentChange, Held, NeedsDecision, Problem, QfError
from qfsyncd.saveset import paths
from qfsyncd.saveset.identity import Files, differing

_COMMANDS = {
    "keep-local": ["resolve", "--keep", "local"],
    "keep-remote": ["resolve", "--keep", "remote"],
    "force": ["save", "--force"],
}
# Their own advice is to restore some save, which status replaces with the save to restore.
_INCOMPLETE = ("manifest-missing", "required-files-missing")
UNPROTECTED = "attachments-unprotected"  # the reason for `pending` when all else is well

State = Literal[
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
]
STATES: tuple[State, ...] = get_args(State)


class Action(TypedDict):
    """A next step that needs nothing more from the user than their consent."""

    name: str  # save, sync, pull, keep-local, keep-remote, force, restore, resume or unlink
    arguments: list[str]  # of the `qfsyncd` command that takes it


class Shown(TypedDict):
    """Marks for the saves that a status shows. An action that is given them acts on no others."""

    ours: str
    theirs: str


class Undone(TypedDict):
    """Another device has undone turns that were played here."""

    revision: int  # that did it
    turns: int
    id: str  # to restore, to have them back
    message: str
    problem: dict[str, Any]


class Report(TypedDict):
    """One campaign. Its kind adds keys of its own, such as `session` and `scene`."""

    name: str
    title: str  # what the game calls it, or else `name`
    path: str
    kind: str
    state: State
    reason: str | None  # `cause` and `next` together
    cause: str | None
    next: str | None
    problem: dict[str, Any] | None  # what those three put into words: see `problem_of`
    actions: list[Action]
    revision: int | None
    saveId: str | None
    savedAt: str | None
    verifiedAt: str | None
    summary: str | None
    conflict: dict[str, Any] | None
    incoming: dict[str, Any] | None
    remoteCondition: str | None
    unpushedSince: float | None
    shown: Shown | None
    remote: str | None
    autoPull: bool
    follow: bool
    paused: bool
    saved: bool
    savesNotOnRemote: int  # that would be lost with this device
    savesWithoutContent: int  # that the game made, but whose files were gone before they were read
    undone: Undone | None
    savingFails: bool  # the daemon cannot keep the folder's changes, as with a full disk
    warnings: list[str]
    warningProblems: list[dict[str, Any]]


class DaemonReport(TypedDict):
    pid: int
    version: str
    configError: str | None


class WatchedReport(TypedDict):
    path: str
    remote: str | None
    autoPull: bool


class Gap(TypedDict):
    """Something that is not protected, and that no campaign's own state shows."""

    path: str
    cause: str
    next: str | None
    problem: dict[str, Any]  # what `cause` and `next` put into words
    fails: bool  # whether it fails `status --check` and `doctor`


class Overview(TypedDict):
    daemon: DaemonReport | None
    daemonProblem: str | None  # why a daemon, which may well be running, could not be asked
    campaigns: list[Report]
    watched: NotRequired[list[WatchedReport]]
    gaps: NotRequired[list[Gap]]


class Live(NamedTuple):
    """What only the daemon knows."""

    saving_failure: QfError | None = None
    transfer_failure: QfError | None = None  # one that history was not told of
    is_transferring: bool = False
    hints: tuple[str, ...] = ("",)  # where attachments may have changed since they were kept


@dataclass(frozen=True)
class StateFacts:
    name: str
    fault: QfError | None = None  # the campaign could not be read
    missing: QfError | None = None
    last_good: str = ""  # the `id` of a save whose restoring would mend a missing or invalid folder
    is_applying: bool = False
    trouble: QfError | None = None  # a hold on the folder, or what makes it invalid
    changed: bool = False
    is_saved_by_game: bool = False  # the changes are a whole save, which history does not have yet
    waiting_for: str = ""  # as the autosave policy decided
    turn_seconds: float = 0
    is_followed: bool = False
    is_arriving: bool = False  # a watched folder is waiting for it to be whole
    paused: bool = False
    has_remote: bool = False
    outcome: Outcome = field(default_factory=Outcome)
    outcome_is_overdue: bool = False  # the remote has not been whole for too long
    has_taken_theirs: bool = False  # the saves that the outcome names have since become ours
    has_played_since: bool = False  # our newest save is not the one that the outcome judged
    is_verified: bool = False
    media_waiting: int = 0
    media_needs_pull: Problem | None = None  # the advice, if a sync would send none of those
    unprotected: Problem | None = None  # some attachments cannot be kept or sent
    live: Live | None = None
    daemon_runs: bool = False  # though this is not the daemon, so that `live` is unknown

    @property
    def has_daemon(self) -> bool:
        return self.daemon_runs or self.live is not None


class Verdict(NamedTuple):
    state: State
    problem: Problem | None = None  # the reason, which only `synced` lacks

    @property
    def actions(self) -> tuple[str, ...]:
        return self.problem.actions if self.problem else ()

    def is_about(self, problem: Problem) -> bool:
        """Whether the reason is that problem, with or without better advice around it."""
        return self.problem is not None and problem in (self.problem, self.problem.facts.get("inner"))


def problem_of(report: Report) -> Problem | None:
    """Decode the reason for a report's state."""
    return msgspec.convert(report["problem"], Problem) if report["problem"] else None


def warnings_of(report: Report) -> list[Problem]:
    """Decode a report's warnings."""
    return msgspec.convert(report["warningProblems"], list[Problem])


def decide_state(facts: StateFacts) -> Verdict:
    """Decide a campaign's state and its reason. The daemon's own failures show only if nothing worse does."""
    verdict, live = _from_files(facts), facts.live
    if live is None or verdict.state not in ("pending", "synced", "local"):
        return verdict
    if live.saving_failure:
        return Verdict("pending", live.saving_failure.problem)
    if failure := live.transfer_failure:
        state: State = "held" if isinstance(failure, NeedsDecision) else "offline"
        return Verdict(state, _offering_sync(failure.problem))
    is_saved = not (facts.changed or facts.trouble or facts.fault)
    if verdict.state == "pending" and is_saved and live.is_transferring and not facts.outcome.condition:
        return Verdict("syncing", Problem.of("sending"))
    return verdict


def conflict(name: str, outcome: Outcome) -> Problem:
    """Describe a conflict with the remote's saves in `outcome`."""
    revisions = [side.pair.revision for side in outcome.theirs]
    choices = ("keep-local", "keep-remote")
    if outcome.parted:
        return Problem.of(
            "conflict", campaign=name, revisions=revisions, parted=outcome.parted, actions=choices
        )
    return Problem.of("conflict-unrelated", campaign=name, revisions=revisions, actions=choices)


def behind(name: str, outcome: Outcome) -> Problem:
    """Describe the newer save that `outcome` found on the remote."""
    code = "behind-unproven" if outcome.by_hand else "behind"
    return Problem.of(code, campaign=name, revision=outcome.theirs[0].pair.revision, actions=("pull",))


def actions(verdict: Verdict, name: str, last_good: str | None) -> list[Action]:
    """Return a command for each of a verdict's actions. `last_good` is the `id` that `restore` goes to."""
    found = []
    for action in verdict.actions:
        command, *options = _COMMANDS.get(action, [action])
        words = [name, last_good or ""] if action == "restore" else [name]
        if all(words):
            found.append(Action(name=action, arguments=[command, *options, "--", *words]))
    return found


def _offering_sync(problem: Problem | None) -> Problem | None:
    if problem is None or "sync" in problem.actions:
        return problem
    return msgspec.structs.replace(problem, actions=("sync", *problem.actions))


def _from_files(facts: StateFacts) -> Verdict:
    name, outcome = facts.name, facts.outcome
    if facts.fault:
        return Verdict(
            "pending" if isinstance(facts.fault, ConcurrentChange) else "invalid", facts.fault.problem
        )
    if facts.missing:
        return Verdict("missing", _restorable(facts, "missing-restorable", facts.missing.problem))
    if facts.is_applying:
        if outcome.condition == "offline":
            return Verdict(
                "pending", Problem.of("checkout-stalled", inner=outcome.problem, actions=("sync",))
            )
        return Verdict("pending", Problem.of("checkout-unfinished"))
    if facts.trouble and not facts.waiting_for:
        problem = facts.trouble.problem
        if isinstance(facts.trouble, Held):
            return Verdict("held", problem)
        code = "incomplete-restorable" if problem.code in _INCOMPLETE else "invalid-restorable"
        return Verdict("invalid", _restorable(facts, code, problem))
    if facts.paused:
        return Verdict("paused", Problem.of("transfers-paused", campaign=name, actions=("resume",)))
    if facts.has_remote and outcome.condition:
        return _from_outcome(facts)
    if facts.is_arriving and facts.changed and not facts.trouble:
        return Verdict("pending", Problem.of("still-being-copied", campaign=name, actions=("save",)))
    if facts.changed or facts.trouble:
        return Verdict("pending", _why_unsaved(facts))
    unprotected = facts.unprotected and Verdict("pending", facts.unprotected)
    if not facts.has_remote:
        return unprotected or Verdict("local", Problem.of("local-only", campaign=name))
    if outcome.is_waiting and not facts.has_played_since:
        return Verdict("pending", _offering_sync(outcome.problem))
    if not facts.is_verified or outcome.unsure:
        return _until_synced(facts, Problem.of("save-unverified"))
    if facts.media_needs_pull:
        return Verdict("pending", facts.media_needs_pull)
    if facts.media_waiting:
        return _until_synced(facts, Problem.of("media-unsent", files=facts.media_waiting))
    return unprotected or Verdict("synced")


def _restorable(facts: StateFacts, code: str, problem: Problem) -> Problem:
    """Wrap a problem in the advice to restore, if there is a save whose restoring would end it."""
    if not facts.last_good:
        return problem
    return Problem.of(code, inner=problem, campaign=facts.name, id=facts.last_good, actions=("restore",))


def _from_outcome(facts: StateFacts) -> Verdict:
    outcome = facts.outcome
    state: State = "offline"
    match outcome.condition:
        case "behind" | "conflict" if facts.has_taken_theirs:
            return _until_synced(facts, Problem.of("remote-unchecked", actions=("sync",)))
        case "behind" if not (facts.has_played_since or facts.changed):
            return Verdict("behind", behind(facts.name, outcome))
        case "behind" | "conflict":
            return Verdict("conflict", conflict(facts.name, outcome))
        case "not-whole":
            state = "held" if facts.outcome_is_overdue else "pending"
        case "held":
            state = "held"
    return Verdict(state, _offering_sync(outcome.problem))


def _why_unsaved(facts: StateFacts) -> Problem:
    if not facts.has_daemon:
        verb = "sync" if facts.has_remote else "save"
        code = "turn-not-kept" if facts.is_saved_by_game else "unsaved-changes"
        return Problem.of(code, campaign=facts.name, verb=verb, actions=(verb,))
    if facts.waiting_for == "commit":
        return Problem.of("awaiting-commit", seconds=facts.turn_seconds)
    if facts.waiting_for == "turn":
        return Problem.of("awaiting-turn-end")
    if facts.waiting_for == "user":
        code = "draft-in-followed-folder" if facts.is_followed else "draft-without-autosave"
        return Problem.of(code, campaign=facts.name, actions=("save",))
    return Problem.of("awaiting-daemon" if facts.live is None else "awaiting-quiet")


def _until_synced(facts: StateFacts, problem: Problem) -> Verdict:
    """Return `pending`, with the advice to sync unless a daemon will."""
    if not facts.has_daemon:
        problem = Problem.of("needs-sync", inner=problem, campaign=facts.name, actions=("sync",))
    return Verdict("pending", problem)


def differs(listed: Files, present: Files) -> bool:
    """Whether a folder is anything but the save that its manifest lists, litter aside."""
    return not all(map(paths.is_litter, differing(listed, present)))
