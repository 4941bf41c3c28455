"""Moving campaigns to another remote."""

from qfsyncd.messages.message import Message

_STAY = "To stay where it was, run `qfsyncd link {campaign:q} {old:q}`."

MESSAGES: dict[str, Message] = {
    "move-by-unknown": Message("Another device"),
    "remote-moved": Message(
        "{device} has moved to another cloud folder, and does not use {old}. Turns that you play here are"
        " kept, but not sent.",
        "Choose the new place on this device too.",
        command="Run `qfsyncd setup --remote NEW`, or for this campaign alone"
        " `qfsyncd link {campaign:q} NEW`. " + _STAY,
    ),
    "move-went-elsewhere": Message(
        "{device} has moved {campaign}, but it is not in use at {new}.",
        "Choose the place that it uses now, or wait until the campaign has arrived there.",
        command=_STAY,
    ),
    "move-done": Message("Moved {campaign} to {remote}."),
    "move-waits": Message("{root} has not been moved from {old} yet. {inner}", "{inner:next}"),
    "move-base-unlisted": Message(
        "The campaigns in {old} have not been moved, since it cannot be listed. {inner}",
        "{inner:next}",
        command="Or move each with `qfsyncd link CAMPAIGN NEW`.",
    ),
    "move-left-saves": Message(
        "Some saves of {campaign} could not be fetched from {old} (revisions {revisions:8}).",
        "Keep that folder until a device that has them uses the new one.",
    ),
    "move-left-no-note": Message(
        "No note of the move of {campaign} could be left in {old}. {inner}",
        "It is left once that folder can be reached. Until then, other devices that use it are not told.",
    ),
    "linked-elsewhere": Message(
        "{root} stays linked to {remote}, which was chosen for it alone.",
        command="To move it too, run `qfsyncd link {campaign:q} {base:q}`.",
    ),
    "remote-is-relative": Message(
        "There is no folder '{address}' here.", "Give the whole path of the folder that is to hold the saves."
    ),
}
