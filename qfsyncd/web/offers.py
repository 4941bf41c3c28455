"""Each state in the player's words, and the buttons that it gets."""

from typing import NamedTuple

from qfsyncd.sync.status import Report


class State(NamedTuple):
    label: str
    tone: str  # good, busy, warn or bad
    choice: str = ""  # the link to the page where the user decides


STATES = {
    "synced": State("Synced", "good"),
    "local": State("Saved here", "good"),
    "pending": State("Pending", "busy"),
    "syncing": State("Syncing", "busy"),
    "behind": State("Behind", "warn", "See the newer save"),
    "conflict": State("Conflict", "bad", "Choose a side"),
    "held": State("On hold", "bad", "Decide what to do"),
    "invalid": State("Invalid", "bad"),
    "missing": State("Folder missing", "bad"),
    "offline": State("Offline", "warn"),
    "paused": State("Paused", "warn"),
}

# A remote hold's advice names the commands that end it, so the buttons follow the advice.
_ADVISED = {"--keep local`": "keep-local", "--keep remote`": "keep-remote", "`qfsyncd unlink ": "unlink"}


def routine(report: Report) -> tuple[str, str] | None:
    """The action, with its label, that needs no thought and so can sit beside the state."""
    match report["state"]:
        case "paused":
            return "resume", "Resume"
        case "offline":
            return "sync", "Try again"
        case "pending" if report["next"]:
            return "sync", "Sync now" if report["remote"] else "Save now"
        case "synced":
            return "sync", "Check now"
    return None


def choices(report: Report, *, folder_held: bool) -> list[str]:
    """The actions that end a conflict, a `behind` or a hold."""
    match report["state"]:
        case "conflict":
            return ["keep-local", "keep-remote"]
        case "behind":
            return ["pull"]
        case "held" if folder_held:
            return ["force"]
        case "held":
            return [
                "sync",
                *(action for words, action in _ADVISED.items() if words in (report["next"] or "")),
            ]
    return []


def marks(report: Report) -> dict[str, str]:
    """What a form carries to say which saves it was shown with."""
    shown: dict[str, str] = report["shown"] or {"ours": "", "theirs": ""}
    return shown
