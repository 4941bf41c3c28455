"""What history remembers between runs, besides saves: where the folder stands, and where the remote does."""

from dataclasses import dataclass, field
from typing import Any, Literal

from qfsyncd.saveset.identity import Pair


@dataclass
class Intent:
    """A save that is being put into the folder. It lets the next command finish after a crash."""

    target: int
    before: int | None  # the entry that holds the folder as it was
    old_manifest: str | None  # SHA-256
    manifest: str  # the new manifest's text, where it differs from our own rendering
    lineage: list[Pair]


@dataclass
class Local:
    """Changed only under the folder lock."""

    campaign_id: str = ""
    tip: Pair | None = None  # the newest save on our line, whether or not we have its files
    head: int | None = None  # the newest such save that history holds whole
    sound: int | None = None  # the newest one that is not an emptied folder or made during a hold
    trouble: str = ""  # the cause of the last verdict of `invalid` or `held`
    interrupted: str = ""  # why the folder may be a mixture of two saves
    intent: Intent | None = None

    @classmethod
    def of(cls, note: dict[str, Any] | None) -> "Local":
        state = cls(**note or {})
        state.tip = Pair(*state.tip) if state.tip else None
        if note and note["intent"]:
            state.intent = Intent(**note["intent"])
            state.intent.lineage = [Pair(*pair) for pair in state.intent.lineage]
        return state


Condition = Literal["", "offline", "login", "held", "not-whole", "ahead", "conflict"]


@dataclass
class Link:
    """Changed only under the transfer lock."""

    address: str = ""
    folder_ref: str = ""
    linked_at: float = 0
    verified: int | None = None  # the last save that was verified on the remote
    verified_at: float | None = None
    audited_at: float | None = None
    cloud: Any = None  # `storage.cloud` in the remote's manifest at that time
    settled: list[str] = field(default_factory=list)  # records whose files we have since verified
    suspects: list[str] = field(default_factory=list)  # paths that made the remote not whole
    unsure: bool = False  # the remote may have changed since `verified`
    condition: Condition = ""
    cause: str = ""
    advice: str = ""
    since: float = 0
    # For `ahead` and `conflict`: the saves that are not ours, and the save of ours they were judged against.
    theirs: list[dict[str, Any]] = field(default_factory=list)
    judged: str = ""
    parted: int | None = None
    by_hand: bool = False  # its lineage is too short to prove that it descends from ours


def as_note(state: Local | Link) -> dict[str, Any]:
    return {key: vars(value) if isinstance(value, Intent) else value for key, value in vars(state).items()}
