"""Wording for attachments on this device."""

from qfsyncd.messages.message import Message

MESSAGES = {
    "attachments-not-kept": Message("Not kept: {files}. {inner}", "{inner:next}"),
    "attachments-unprotected": Message("Your turns are saved, but not {files}. {inner}", "{inner:next}"),
    "attachment-not-downloaded": Message(
        "It has not been downloaded here.", "Keep the folder available offline."
    ),
    "attachment-named-like-save": Message(
        "Some disks would take it for one of the game's own files.", "Rename it, or the folder that it is in."
    ),
    "too-many-attachments": Message(
        "A campaign can have {limit:#attachment} at most.", "Move some files out of its folder."
    ),
    "no-room-for-attachment": Message(
        "Keeping it would leave less than 1 GB free on the disk of {folder}.", "Free some space there."
    ),
    "attachment-cut-off": Message(
        "It is empty or cut off.",
        "Put a whole copy in its place.",
        "If you meant it, run `qfsyncd save {campaign:q} --force`.",
    ),
    "attachment-mended": Message(
        "{file} was empty or cut off, so its last whole version was put back.",
        command="If you meant it, run `qfsyncd pause {campaign:q}`, change it again, then run"
        " `qfsyncd save {campaign:q} --force` and `qfsyncd resume {campaign:q}`.",
    ),
    "attachment-changed": Message("{file} changed while it was being copied.", "Try again."),
    "attachment-name-taken": Message(
        "Something else here has the name {file}.", "Rename it or move it away."
    ),
    "not-an-attachment": Message("{file} is not a file that a campaign can have, so it was not written."),
    "attachment-not-in-history": Message(
        "This device has no whole copy of that version of {file}.",
        command="If the campaign has a remote, run `qfsyncd sync {campaign:q}` to fetch it.",
    ),
    "blob-damaged": Message("A stored copy of an attachment is missing, cut off or altered."),
    "attachment-row-damaged": Message(
        "History's list of attachments is damaged.", command="Run `qfsyncd verify`."
    ),
    "attachments-not-put-back": Message("Not yet put back: {files}. {inner}", "{inner:next}"),
    "most-attachments-gone": Message(
        "{gone:,} of the {total:,} pictures and other attachments in {path} are gone."
    ),
    "save-predates-listings": Message(
        "No pictures are listed for {entry}, so those in the folder stay, and missing ones come back."
        " If another device's list arrives later, they are put right then."
    ),
    "copy-lacks-attachments": Message("The copy lacks {files}, which this device does not have whole."),
}

# Why a file is no attachment, by the rule that leaves it out.
LEFT_OUT = {
    "hidden": "A name that begins with a dot is never kept.",
    "litter": "An editor, the system or a sync tool left it there.",
    "cache": "A cache can be made again.",
    "instructions": "A chat app's instruction files stay on the device where they were written.",
    "rules": "The game can download and index the rules again.",
    "campaign": "It is another campaign.",
    "special": "It is not an ordinary file.",
}
