"""`qfsyncd hook`: pass the host's event to the daemon, and put its reply in the host's terms.

It runs in every chat of that host. So it imports next to nothing, and whatever happens it exits 0 in time.
"""

import _thread
import json
import os
import re
import sys
import time

from qfsyncd import places, socket_http
from qfsyncd.system.quick import likely_home, overwrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DEADLINE_SECONDS = 5
_GREETING_SECONDS = 1
_MOST_BYTES = 64 << 20
_EVENTS = {
    "SessionStart": "session-start",
    "UserPromptSubmit": "turn-begin",
    "Stop": "turn-end",
    "Interrupt": "turn-cut",  # only in Codex
    "StopFailure": "turn-cut",  # only in Claude Code
    "SessionEnd": "turn-cut",
}
_MESSAGES = {"UserPromptSubmit": "prompt", "Stop": "last_assistant_message"}
_MOST_CHARACTERS = 20_000  # of a message: more than is kept, and within the daemon's limit for a request
_NO_ANSWER = "qfsyncd: This turn may not have been saved. In a terminal, run `qfsyncd doctor`."


def main() -> None:
    began, said, done = time.time(), list[bytes](), _thread.allocate_lock()

    def work() -> None:
        try:
            said.append(_answer(_read_event(), began))
        except Exception:  # a hook has nobody to complain to, and must not be in the way
            pass
        finally:
            done.release()

    try:
        done.acquire()
        _thread.start_new_thread(work, ())  # so that no disk, pipe or daemon can outlast the deadline
        done.acquire(timeout=_DEADLINE_SECONDS)
        os.write(1, b"".join(said))
    finally:
        os._exit(0)


def _read_event() -> dict[str, object]:
    pieces, size = [], 0
    while piece := os.read(0, 1 << 20):  # to its end, or the host's write would fail
        size += len(piece)
        if size <= _MOST_BYTES:
            pieces.append(piece)
    data = b"".join(pieces)
    return dict(json.loads(data.decode(json.detect_encoding(data), "replace")))


def _answer(event: dict[str, object], began: float) -> bytes:
    """Return what to print for the host's event, which is often nothing."""
    name, cwd = str(event["hook_event_name"]), event["cwd"]
    if not (name in _EVENTS and isinstance(cwd, str) and os.path.isabs(cwd)):
        return b""
    if event.get("agent_id"):  # a subagent's task is part of its parent's turn
        return b""
    config, state = _home()
    _stamp(state, cwd)
    route, session = _EVENTS[name], str(event.get("session_id"))[:200]
    request = {"cwd": cwd, "session": session, "at": began}
    if isinstance(text := event.get(_MESSAGES.get(name, "")), str) and _may_keep_conversation(config):
        request["text"] = text[:_MOST_CHARACTERS]
    reply = _ask_daemon(state, route, request)
    if reply is None and (
        (route in ("turn-end", "turn-cut") and _has_open_turn(state, session))
        or (route != "turn-cut" and _may_concern(config, cwd, may_create="text" in request))
    ):
        reply = _ask_standalone(route, request)
        if reply is None and name == "Stop":
            reply = {"line": _NO_ANSWER}
    if not reply:
        return b""
    said: dict[str, object] = {}
    if "stop" in reply and name == "UserPromptSubmit":  # from `Stop` it would make the model go on
        said |= {"decision": "block", "reason": reply["stop"]}
    if "line" in reply:
        said["systemMessage"] = reply["line"]
    if "context" in reply and name != "Stop":  # as would this
        said["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": reply["context"]}
    return f"{json.dumps(said)}\n".encode() if said else b""


def _home() -> tuple[str, str]:
    """Return the paths of `config.toml` and the state directory."""
    config, state = likely_home()
    if os.path.isabs(state) and os.path.isdir(state):
        return os.path.join(config, "config.toml"), state
    from qfsyncd.home import Home

    home = Home.find()
    return str(home.config), str(home.state)


def _stamp(state: str, cwd: str) -> None:
    try:  # noqa: SIM105 - `contextlib` is slow to import
        overwrite(os.path.join(state, places.HOOK_STAMP), os.fsencode(cwd))
    except OSError:  # as before `setup`
        pass


def _may_keep_conversation(config: str) -> bool:
    """Return whether `keep_conversation` may be on. This is quick; the receiver reads the setting itself."""
    if value := os.environ.get("QFSYNCD_KEEP_CONVERSATION"):
        return value.lower() != "false"
    try:
        with open(config, "rb") as file:
            data = file.read().lower()
    except OSError:
        return False
    return b"conversation" in data and bool(re.search(rb"(?m)^[^#=\n]*conversation\W*=(?!\s*false)", data))


def _ask_daemon(state: str, route: str, request: object) -> dict[str, str] | None:
    """Return the daemon's reply, or None. A healthy daemon sends its headers at once, and then works."""
    response = socket_http.request(
        state, f"POST /v1/{route}", request, head_timeout=_GREETING_SECONDS, body_timeout=None
    )
    try:
        return next(response, None)
    except (OSError, ValueError):
        return None


def _has_open_turn(state: str, session: str) -> bool:
    try:
        with open(os.path.join(state, places.CHATS), "rb") as file:
            names = [name for name, chat in json.load(file)["chats"].items() if chat["in_turn"]]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
    return bool(names) and places.chat_name(session) in names


def _may_concern(config: str, cwd: str, *, may_create: bool) -> bool:
    """Return whether `cwd` may be near a campaign. The check is quick, since every other chat pays for it.

    With `may_create`, a watched folder counts too: the prompt that creates a campaign there must be held.
    """
    if places.campaigns_in(cwd):
        return True
    try:
        with open(config, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        return False
    import tomllib

    try:
        tables = _lowered(tomllib.loads(data.decode("utf-8-sig")))
        listed = [*tables.get("campaigns", []), *(tables.get("watched", []) if may_create else [])]
        roots = [os.path.expanduser(_lowered(table)["path"]) for table in listed]
    except (ValueError, TypeError, KeyError, AttributeError):
        return False
    folders = places.reach(cwd)
    return any(places.is_near(root, folders) for root in roots)


def _lowered(table: "dict[str, Any]") -> "dict[str, Any]":
    return {key.lower(): value for key, value in table.items()}


def _ask_standalone(route: str, request: object) -> dict[str, str] | None:
    """Get the reply from a new process, which goes on to push after we have gone. None if it fails."""
    from qfsyncd.system.children import start_apart

    # With -P, nothing in the chat's folder can pass for one of our modules.
    command = [sys.executable, "-P", "-X", "utf8", "-m", "qfsyncd.agent.standalone", route]
    try:
        output = start_apart(command, json.dumps(request).encode())  # any user can read a command line
        return {} if route == "turn-cut" else dict(json.loads(output.readline()))  # a host gives that no time
    except (OSError, ValueError):
        return None
