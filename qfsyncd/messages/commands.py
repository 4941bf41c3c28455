"""What can be wrong with the name of a moment or a file, or with a request to a command, page or tool."""

from qfsyncd.messages.message import Message

_TIME_EXAMPLE = "Write it like 2026-03-04, 2026-03-04 18:30 or '2 hours ago'."
_CHOOSE_A_MATCH = "Give the id of the one that you mean, such as {first}."
_LOG_LISTS = "`qfsyncd log {campaign:q}` lists what it has."
_LOG_TOOL_LISTS = "The `log` tool lists what it has."
_WHOLE_PATH = "Choose from the list, or give the folder's whole path."
_ADD_SPOILERS = "Add --spoilers to see it anyway."

MESSAGES: dict[str, Message] = {
    # Times
    "time-impossible": Message("There is no such date or time as '{words}'.", _TIME_EXAMPLE),
    "time-in-future": Message("'{words}' is in the future.", "Give a time that has passed, or 'now'."),
    "time-span-unclear": Message("Cannot tell how long ago '{words}' is.", _TIME_EXAMPLE),
    "time-at-clock-change": Message(
        "The clocks changed on {day}, so {time} came twice or not at all.",
        "Add the offset from UTC, like {day}T{time}+01:00.",
    ),
    "time-wrong-weekday": Message(
        "'{words}' is ambiguous: {day} is a {weekday}.", "Leave out the day of the week."
    ),
    "time-month-unclear": Message("'{words}' is ambiguous: either number could be the month.", _TIME_EXAMPLE),
    "time-short-year": Message("'{words}' is ambiguous: the year needs four digits.", _TIME_EXAMPLE),
    # Names of moments
    "no-such-moment": Message(
        "The history of {campaign} has no {name}.", command=_LOG_LISTS, chat=_LOG_TOOL_LISTS
    ),
    "no-save-that-early": Message(
        "The history of {campaign} has no save from {time} or before.",
        command=_LOG_LISTS,
        chat=_LOG_TOOL_LISTS,
    ),
    "unknown-moment": Message(
        "'{name}' is not a revision, an id, a time, or the name of a pin, a checkpoint or a scene.",
        command="Look for it with `qfsyncd log {campaign:q} --search TEXT`.",
        chat="Look for it with the `log` tool with `search=TEXT`.",
    ),
    "matching-save": Message("{id} ({what} “{name}”, {time})"),
    "name-fits-several": Message("{number:,} saves go by the name '{name}': {matches:10}.", _CHOOSE_A_MATCH),
    "name-fits-partly": Message(
        "No save goes by the name '{name}', which is a part of: {matches:10}.", _CHOOSE_A_MATCH
    ),
    "name-set-aside": Message(
        "'{name}' fits only play that was set aside by going back or by a conflict: {matches:10}.",
        _CHOOSE_A_MATCH,
    ),
    "words-fit-several": Message(
        "Several turns mention '{name}', most lately: {matches:10}.", _CHOOSE_A_MATCH
    ),
    "turn-before-thinned": Message(
        "The saves around '{words}' were thinned on this device, so the one just before it is not known.",
        "If the remote has them, connect it and try again. The save kept before them is {id}.",
    ),
    "checkpoint-file-missing": Message(
        "The checkpoint '{label}' is listed in {entry}, but its file is missing.",
        command="Choose a save from `qfsyncd log {campaign:q}`.",
        chat="Choose a save from the `log` tool.",
    ),
    "checkpoint-before-history": Message(
        "The checkpoint '{label}' is older than {entry}, where this history begins.",
        "Ask the game to roll back to it, which takes back the mechanics but not the story.",
    ),
    # Names of files
    "name-fits-several-files": Message("'{name}' fits several files: {files:10}.", "Give the whole path."),
    "own-file-may-spoil": Message("The game master may have written {file}.", command=_ADD_SPOILERS),
    "name-is-game-masters": Message("A file at {name} would be the game master's.", command=_ADD_SPOILERS),
    "manifest-has-spoilers": Message("{name} names the game master's files.", command=_ADD_SPOILERS),
    "no-such-file-in-save": Message("There is no file '{name}' in {entry}.", "{choices:next}"),
    "no-such-file-in-history": Message(
        "There is no file '{name}' in the history of {campaign}.", "{choices:next}"
    ),
    "files-to-choose": Message("", "Choose from {files:10}."),
    "versions-to-choose": Message(
        "", command="`qfsyncd log {campaign:q} --file {name:q}` lists its versions."
    ),
    "no-files-to-choose": Message("", command="Run `qfsyncd log {campaign:q}`."),
    # Reading history
    "nothing-to-compare": Message(
        "The history of {campaign} is empty.", command="Run `qfsyncd save {campaign:q}`."
    ),
    "nothing-to-search-for": Message(
        "There is nothing to search for.", "Give a word or two, such as an item's name."
    ),
    "changes-unreadable": Message("A file of this save fails its check in history.", "{inner:next}"),
    "no-second-side": Message(
        "There is no whole save on the other side of a conflict, so nothing was changed."
    ),
    "preview-outdated": Message("The remote has moved on since it was last checked."),
    "preview-incomplete": Message("Some of its files have not reached the remote yet."),
    # The page
    "save-not-in-timeline": Message("{inner}", "Choose a save from the timeline."),
    "spoilers-are-off": Message(
        "That would be one of the game master's files.", "Turn Spoilers on to see those."
    ),
    "no-such-filter": Message("The timeline has no such filter."),
    "file-not-in-save": Message("That file is not in {entry}."),
    "campaign-not-listed": Message(
        "This campaign is not on this device's list.", "It may have been removed."
    ),
    "page-has-no-undo": Message(
        "There is nothing to undo.", "To take back a turn, restore the one before it."
    ),
    "page-file-restored": Message(
        "Brought back {file} from {entry}.", "If the game is open, have it load the campaign again."
    ),
    "page-file-unchanged": Message("{file} is already as it was in {entry}."),
    "page-verified": Message("Every kept turn is whole."),
    "upload-too-large": Message(
        "That ZIP is over the page's limit of {gigabytes} GB.",
        "Unpack it yourself, and keep the folder that comes out.",
    ),
    "not-a-folder-name": Message("That is not a folder's name.", "Give a new or empty folder."),
    "page-cannot-listen": Message(
        "Cannot listen on port {port}: {why}.", command="Choose another with --port, or leave it out."
    ),
    # The chat's tools
    "chat-has-no-campaign": Message(
        "qfsyncd keeps no campaign on this device yet.",
        chat="Ask the player to run `qfsyncd setup` in a terminal.",
    ),
    "chat-unknown-campaign": Message("No campaign has that name.", "Choose from {names:8}."),
    "chat-has-no-conflict": Message(
        "There is no conflict, so nothing was changed.", "To go back, use `restore`."
    ),
    "chat-saves-moved-on": Message(
        "The saves are not the ones that those save IDs name, so nothing was changed.",
        "Call `status`, and if they have moved on, ask the player again.",
    ),
    # Commands
    "no-daemon-for-events": Message(
        "The daemon is not running.", command="Start it with `qfsyncd service install`, or `qfsyncd run`."
    ),
    "file-is-not-text": Message(
        "{file} is not text.", command="Add `> FILE` to the command to write it to a file."
    ),
    "cloned-one-side": Message(
        "The folder has one whole save, but the remote has another side too.", "{inner:next}"
    ),
    "one-not-added": Message("{path}: {inner}", "{inner:next}"),
    "none-added": Message("Nothing was added.", command="Run one of those, or `qfsyncd add {path:q} --all`."),
    "revocation-unconfirmed": Message(
        "Google did not confirm that the login is revoked.",
        "Remove the app's access at https://myaccount.google.com/permissions.",
    ),
    "verify-found-damage": Message(
        "History is damaged in {where}.", command="Run `qfsyncd verify {campaign:q} --repair`."
    ),
    "verify-cannot-repair": Message(
        "History is damaged in {where}.", "No good copy was found. Every other save is whole."
    ),
    # Set-up: answers that are refused.
    "answer-not-a-place": Message("No folder or cloud on this device is called '{answer}'.", _WHOLE_PATH),
    "answer-fits-several": Message("'{answer}' could be any of {folders:8}.", _WHOLE_PATH),
    "answer-not-a-folder": Message(
        "There is no folder {path}.", "Check the spelling, and that its disk is connected."
    ),
    "answer-is-google-account": Message(
        "Google Drive takes no files directly in {folder}.", "Choose the folder “My Drive” inside it."
    ),
    # Set-up: answers that the player is asked about.
    "answer-taken-as": Message("'{answer}' is not a whole path, but there is a folder {folder}."),
    "answer-is-new-folder": Message("{folder} does not exist, so it would be a new, empty folder."),
    "answer-may-be-typo": Message(
        "{folder} does not exist, so it would be a new, empty folder.", "You may have meant {like}."
    ),
    "answer-is-campaign": Message("{root} is one campaign. The next ones will be beside it, in {folder}."),
    # Set-up: the result.
    "remote-stays-on-device": Message(
        "{remote} is on this device's own disk, and no sync program that qfsyncd knows carries it."
        " The saves there will not survive the loss of this device.",
        "Unless something else copies that folder, choose one in a cloud or on another disk.",
    ),
    "watched-is-carried": Message(
        "{carrier} syncs {folder} too, so qfsyncd waits for you there. It fetches nothing until you ask, and"
        " a turn that the game does not save is sent only once you save it. Campaigns outside {carrier}"
        " need neither step."
    ),
    "setup-not-migrated": Message("{root} was not migrated. {inner}", "{inner:next}"),
    "setup-no-service": Message("The service was not installed. {inner}", "{inner:next}"),
    "setup-daemon-by-hand": Message(
        "The daemon was started by hand.", "To have it start at login, stop it and set up again."
    ),
    "setup-declined": Message(
        "Nothing was changed.", command="Run `qfsyncd setup` again when you are ready."
    ),
}
