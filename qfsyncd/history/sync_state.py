"""What history remembers between runs, besides saves: the state of the folder and of the link."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from qfsyncd.problems import Problem
from qfsyncd.saveset.identity import Blob, Count, SaveRef, Time


@dataclass(frozen=True)
class Intent:
    """A save that is being put into the folder. It lets the next command finish after a crash."""

    target: Count
    before: Count | None  # the entry that holds the folder as it was
    old_manifest: str | None  # SHA-256
    manifest: str  # the new manifest's text, where it differs from our own rendering
    lineage: list[SaveRef]
    attachments: dict[str, Blob | None] = field(
        default_factory=dict
    )  # what to put at these paths, if anything


@dataclass
class Local:
    """Where the campaign's folder stands in history. Change it only under the folder lock."""

    campaign_id: str = ""
    latest_revision: SaveRef | None = None  # the newest save on our line, with or without its files
    latest_stored: Count | None = None  # the newest such save that history holds whole
    last_good: Count | None = None  # the newest that is no emptied folder, nor made in a hold
    trouble: Problem | None = None  # why the last scan found it `invalid` or `held`
    interrupted: Problem | None = None  # why the folder may be a mixture of two saves
    intent: Intent | None = None
    may_be_partial: bool = False  # a watched folder took it up, and it has not matched its manifest since
    pulled_over: tuple[SaveRef, ...] = ()  # saves that pulls replaced since we last made one, oldest first


@dataclass(frozen=True)
class Verified:
    """What was last proved about the remote. A failed transfer takes nothing from it."""

    seq: Count | None = None  # the save
    at: Time | None = None
    audited_at: Time | None = None
    cloud: Any = None  # `storage.cloud` in the remote's manifest at that time
    settled: tuple[str, ...] = ()  # records whose files we have since verified


@dataclass(frozen=True)
class Side:
    """A tip of the remote that is not ours."""

    seq: Count | None  # its entry, if history holds it
    pair: SaveRef
    saved_at: str
    session: Count
    scene: dict[str, str]
    device: str
    turns: Count | None = None  # since the sides parted


Condition = Literal["", "offline", "login", "held", "not-whole", "behind", "conflict"]


@dataclass(frozen=True)
class Outcome:
    """How the last transfer ended."""

    condition: Condition = ""
    problem: Problem | None = None
    since: Time = 0  # when this condition, or the wait for files, began
    unsure: bool = False  # the remote may have changed since it was verified
    # For `behind` and `conflict`: the saves that are not ours, and the save of ours they were judged against.
    theirs: tuple[Side, ...] = ()
    judged: str = ""
    parted: Count | None = None
    by_hand: bool = False  # its lineage is too short to prove that it descends from ours

    @property
    def is_waiting(self) -> bool:
        """Whether we wait for files of the save `judged`, which may be on their way to the remote."""
        return bool(self.problem and not self.condition)


@dataclass
class LinkState:
    """What is known of the linked remote. Change it only under the transfer lock."""

    address: str = ""
    folder_ref: str = ""
    linked_at: Time = 0
    suspects: tuple[str, ...] = ()  # paths that made the remote not whole
    verified: Verified = field(default_factory=Verified)
    outcome: Outcome = field(default_factory=Outcome)
    moved_from: tuple[str, ...] = ()  # the remotes that the campaign left for this one
    rivals: dict[str, str] = field(default_factory=dict)  # writer: device, of moves from there to elsewhere

    @property
    def in_use(self) -> bool:
        """Whether a save was ever verified there, even one that history has since lost."""
        return self.verified.seq is not None or self.verified.at is not None


@dataclass(frozen=True)
class HistorySyncState:
    """What is known of history on the remote. Change it only under the history lock."""

    address: str = ""  # the remote whose packs history knows
    is_off: bool = False
    warnings: tuple[Problem, ...] = ()
    choice: Count = 0  # the number of the choice that set `is_off`
    missing_before: Count = 0  # the revision where history begins because the remote's was not carried


@dataclass(frozen=True)
class Told:
    """What notifications have told the player, so that a restart does not repeat them."""

    kinds: tuple[str, ...] = ()  # of the troubles that still last
    day: str = ""  # the local date of the latest notification or reminder
    mark: str = ""  # the folder's mark, as last seen on that day
    undone: Count | None = None  # the latest revision that undid this device's turns


@dataclass(frozen=True)
class Upkeep:
    """Facts about the history file itself."""

    root: str = ""  # where the campaign was when it was last listed in `config.toml`
    compacted_at: Time | None = None
    predates_packs: bool = False  # and the player has not yet heard that history goes to the remote


class Seen(NamedTuple):
    """A pack on the remote, as it was when we read it."""

    size: Count
    stamp: str
    problem: Problem | None = None  # why it cannot be used
    is_damaged: bool = False  # and not merely another campaign's, or too new
    is_gone: bool = False
    since: Time = 0  # when it was found damaged or gone


class Step(NamedTuple):
    """A row of a pack. Rows go by the start of their manifest's hash."""

    pair: SaveRef
    id: str
    base: str | None


class Holds(NamedTuple):
    """What a pack contains."""

    steps: tuple[Step, ...] = ()
    facts: tuple[str, ...] = ()
    index_bytes: Count = 0
    follows: tuple[SaveRef, ...] = ()
