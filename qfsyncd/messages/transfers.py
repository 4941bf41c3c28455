"""What can stand in the way of a push, a pull, or the remote's history and media."""

from qfsyncd.messages.message import Message

_SYNC = "qfsyncd sync {campaign:q}"
_REFILL = "Connect its disk, or to fill it run `qfsyncd link {campaign:q} REMOTE`."
_NOT_WHOLE = "The remote {remote} is not a whole save. {inner}"
_WAIT = "If the game is playing there, or files are still arriving, wait."
_WAIT_OR_FORCE = "Wait for it to arrive, or run `qfsyncd save {campaign:q} --force`."
_RESEND = "A device that has them sends them again, at once with `qfsyncd verify {campaign:q}`."
_UNUSABLE = "{inner} So {saves} cannot be had from it."
_UNMENDED = "Missing, old or cut off on the remote: {files}."

MESSAGES: dict[str, Message] = {
    # Cloning
    "clone-path-listed": Message(
        "{root} is still listed as {campaign}.", command="Run `qfsyncd remove` on it first, or `restore`."
    ),
    "clone-not-whole": Message(
        "{inner}",
        "Wait if the game is playing there.",
        "To copy what is there as it is, run `qfsyncd clone REMOTE DIR --force`; then"
        " `qfsyncd migrate DIR --apply` if it is from an older Questforge, and"
        " `qfsyncd resolve DIR --keep local`.",
    ),
    "remote-no-save": Message("{remote} has no save yet."),
    "remote-no-campaign": Message(
        "{remote} holds no campaign.", command="Check the address, or run `qfsyncd sync` on the other device."
    ),
    # Reading a remote
    "the-remote": Message("The remote {remote}"),
    "the-remote-manifest": Message("The remote's manifest"),
    "file-on-remote": Message("{name} on {remote}"),
    "remote-keeps-changing": Message("{remote} keeps changing.", "Try again in a moment."),
    "remote-empty": Message("The remote {remote} is empty.", command=_REFILL),
    "remote-emptied": Message("The remote {remote} is empty, though it was in use.", command=_REFILL),
    "remote-file-too-large": Message(
        "On {remote}, {file} is over the limit of 64 MiB for a canonical file.",
        "Move it away.",
        retry="qfsyncd sync",
    ),
    "remote-unusable": Message(
        "The remote cannot be used as it is. {inner}",
        command="To take what is there, run `qfsyncd clone REMOTE DIR --force`, then"
        " `qfsyncd migrate DIR --apply`, then `qfsyncd resolve DIR --keep local`. To replace it with a"
        " campaign that you have here, run `qfsyncd resolve CAMPAIGN --keep local`.",
    ),
    "remote-invalid": Message(
        "What is on {remote} is not a valid campaign. {inner}",
        command="Correct it there, or replace it with `qfsyncd resolve {campaign:q} --keep local`.",
    ),
    "remote-other-campaign": Message(
        "{remote} holds another campaign.",
        command="Run `qfsyncd link {campaign:q} REMOTE` with a folder of its own,"
        " or `qfsyncd unlink {campaign:q}`.",
    ),
    "remote-not-a-quest": Message(
        "{remote} holds {files} but no quest, and a quest's remote can hold nothing else.",
        command="Give it a folder of its own: `qfsyncd link {campaign:q} {subfolder:q}`.",
    ),
    # A remote that is not whole, and the reasons for it
    "remote-not-whole": Message(
        _NOT_WHOLE,
        _WAIT,
        "Otherwise run `qfsyncd resolve {campaign:q} --keep local` to replace what is there"
        " (history keeps it), or `--keep remote` to make a save of it.",
    ),
    "remote-not-whole-extra-files": Message(
        _NOT_WHOLE,
        _WAIT,
        "Otherwise run `qfsyncd resolve {campaign:q} --keep local` to replace what is there and remove"
        " {extra:10} (history keeps it), or `--keep remote` to make a save of it.",
    ),
    "remote-no-manifest": Message("{remote} has campaign files but no manifest."),
    "remote-record-damaged": Message("Its record {name} is damaged, or is still arriving."),
    "remote-unexplained-files": Message("No save lists what is now in {files}."),
    "remote-lacks-files": Message("It lacks the bytes that its manifest lists for {files}."),
    # Pushing, pulling and resolving
    "transfer-paused": Message(
        "{campaign} is paused, so nothing more was transferred.", command="Run `qfsyncd resume {campaign:q}`."
    ),
    "transfer-stopped": Message("The transfer of {campaign} was stopped.", command="Run `qfsyncd status`."),
    "transfer-unlinked": Message(
        "{campaign} is no longer linked to {remote}, so nothing more was transferred.",
        command="Run `qfsyncd status`.",
    ),
    "push-removes-files": Message("Removing from {remote}: {files:20}. History has a copy."),
    "push-read-back-differs": Message("{file} on {remote} differs from what was just sent.", "Try again."),
    "push-names-fold": Message(
        "{remote} takes these for one file: {pairs:10}.", "Rename one of each pair.", retry=_SYNC
    ),
    "push-name-pair": Message("{first} and {second}"),
    "push-name-refused": Message(
        "The disk of {remote} does not allow the name {file}.",
        'Rename it in {root} to something short, without any of <>:"\\|?*.',
        retry=_SYNC,
    ),
    "played-during-pull": Message("{campaign} was played during the pull.", "Try again."),
    "resolve-remote-moved": Message(
        "The remote's side has moved on to revision {revision}, so nothing was changed.",
        command="Look at it with `qfsyncd diff {campaign:q}`, then run this again.",
    ),
    "resolve-no-save": Message(
        "{remote} has no schema 2 save to keep.",
        command="Run `qfsyncd clone REMOTE DIR --force`, then `qfsyncd migrate DIR --apply`.",
    ),
    # Media
    "media-unmended": Message(
        _UNMENDED, command=f"Unless a good copy is on its way, run `{_SYNC}` to send this device's."
    ),
    "media-unmended-daemon": Message(
        _UNMENDED, "Unless a good copy arrives first, the daemon will send this device's."
    ),
    "media-arriving": Message(
        "Still arriving on the remote, or cut off there: {files}.",
        command="If that lasts, run `qfsyncd sync` on the device that sent it.",
    ),
    "media-listed": Message(
        "Not sent while a save lists the version before: {files}.",
        command="Run `qfsyncd save {campaign:q} --force`.",
        retry=_SYNC,
    ),
    "media-incoming": Message("New on the remote: {files}.", command="Run `qfsyncd pull {campaign:q}`."),
    "media-failed": Message("Could not copy {files}. {inner}", "{inner:next}"),
    "media-unread": Message("Could not check {files} on the remote. {inner}", "{inner:next}"),
    "media-skipped": Message("Skipped {files}. {inner}", "{inner:next}"),
    "media-copy-cut-off": Message("The copy was cut off.", "It will be tried again."),
    "media-odd-on-remote": Message("On the remote it is {oddity}.", "Rename it or move it away there."),
    "is-name-not-for-windows": Message("a name that Windows does not allow"),
    "media-names-fold": Message("The remote takes it and {twin} for one file.", "Rename one of them."),
    "media-mended-on-remote": Message(
        "{file} was cut off, old or changed by something else on the remote, so this device's copy took its"
        " place. What was there is kept on the remote as {kept}."
    ),
    "media-kept-twice": Message("{file} was changed in two places. One version is beside it as {beside}."),
    "media-edit-beats-deletion": Message("{file} was deleted here but changed elsewhere, so it is kept."),
    "media-blob-missing": Message(
        "An earlier version is missing or damaged there.",
        command="Run `qfsyncd verify {campaign:q}` on a device that has it.",
    ),
    "media-log-damaged": Message(
        "This list of attachments is still arriving, or is damaged.",
        command="If that lasts, run `qfsyncd verify {campaign:q}` on each device.",
    ),
    "move-left-attachments": Message(
        "Some versions of these files could not be fetched from {old}: {files}.", "Keep that folder."
    ),
    "own-files-not-sent": Message(
        "Your own files are kept on this device, but not sent until you agree: {files}.",
        command="To send them, run `qfsyncd link {campaign:q} {remote:q}`.",
    ),
    "media-unverified": Message(
        "Some files are not verified: {files}.", command="`qfsyncd status {campaign:q}` says why."
    ),
    "media-changed-during-copy": Message("{file} changed while it was being copied.", "Try again."),
    "media-changed-since-save": Message("{file} has changed since it was saved.", "Try again."),
    "media-not-as-listed": Message(
        "{file} is not the file that the newest save lists.", command=_WAIT_OR_FORCE
    ),
    "media-not-as-listed-on-remote": Message(
        "On the remote, {file} is not the file that the newest save lists.", command=_WAIT_OR_FORCE
    ),
    # History on the remote
    "pack-source-damaged": Message("History's list of the files in {name} fails its check."),
    "history-now-sent": Message(
        "Every turn now goes to the remote, starting with this device's {saves:#save}.",
        command="To keep the past off it, run `qfsyncd link {campaign:q} REMOTE --no-history`.",
    ),
    "history-not-copied": Message("Some history has not been copied. {inner}", command=f"Run `{_SYNC}`."),
    "history-unreadable-on-remote": Message(
        "Some of the history on the remote cannot be read. {first}", command="{first:next}"
    ),
    "history-unreadable-on-remote-several": Message(
        "Some of the history on the remote cannot be read. {first}",
        command="{first:next} `qfsyncd status {campaign:q}` lists the rest.",
    ),
    "history-not-erased": Message(
        "Earlier turns are still on the remote, in {folder}.",
        command=f"They are removed when a device that can read or already has them all runs `{_SYNC}`.",
    ),
    "history-not-carried": Message(
        "This device has no turns from before revision {revision}, because the remote's hidden {folder}"
        " folder had none.",
        "If another device has them, let your sync tool copy that folder too.",
        "To do without them, run `qfsyncd link {campaign:q} REMOTE` again.",
    ),
    "pack-gone": Message("The history pack {name}, with {saves}, is gone from the remote.", command=_RESEND),
    "pack-needs-resending": Message(_UNUSABLE, command=_RESEND),
    "pack-needs-upgrade": Message(_UNUSABLE, "Upgrade qfsyncd."),
    "pack-needs-moving": Message(_UNUSABLE, "Move it away."),
    "pack-stranded": Message(
        "On the remote, history cannot be read for {saves}: it builds on a pack that is damaged or has not"
        " arrived.",
        command=_RESEND,
    ),
    "pack-never-seen": Message(
        "The remote has no history pack with {saves}: it was deleted or has not arrived.", command=_RESEND
    ),
    "pack-span-pins": Message("some pins"),
    "pack-span-one": Message("revision {low}"),
    "pack-span-several": Message("revisions {low} to {high}"),
}
