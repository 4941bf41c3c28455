"""Talking to the daemon, with nothing heavier than a socket."""

import json
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from qfsyncd.home import Home

_PATIENCE_SECONDS = 10
unanswering: set[object] = set()  # so that one command waits for a frozen daemon only once


def lines(home: Home, request: str, timeout: float | None) -> Iterator[Any]:
    """Each line of the answer's body, as JSON."""
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(timeout)
        channel.connect(home.socket_address())
        channel.sendall(f"{request} HTTP/1.0\r\n\r\n".encode())
        with channel.makefile("rb") as answer:
            if answer.readline().split()[1:2] != [b"200"]:
                raise ConnectionError("the daemon refused the request")
            while answer.readline().strip():
                pass
            yield from map(json.loads, answer)


def status(home: Home) -> dict[str, Any] | None:
    """None if no daemon answers."""
    if home.state not in unanswering:
        try:
            return next(lines(home, "GET /v1/status", _PATIENCE_SECONDS), None)
        except TimeoutError:
            unanswering.add(home.state)
        except (OSError, ValueError):
            pass
    return None


def wake(home: Home, campaign: str | None = None) -> bool:
    """Have the daemon pick up what a command changed. Returns whether there is one."""
    from urllib.parse import quote

    with suppress(OSError, ValueError):
        query = f"?campaign={quote(campaign, safe='')}" if campaign else ""
        return bool(list(lines(home, f"POST /v1/wake{query}", 2)))
    return False
