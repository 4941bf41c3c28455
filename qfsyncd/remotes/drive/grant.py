"""The stored login: the user's OAuth client and the refresh token that Google gave it."""

import json
from dataclasses import asdict, dataclass, field

from qfsyncd import credentials
from qfsyncd.config import Settings
from qfsyncd.errors import LoginNeeded
from qfsyncd.remotes.drive.address import Servers, servers

LOG_IN = "To go on syncing, run qfsyncd login."


@dataclass(frozen=True)
class Grant:
    client_id: str
    client_secret: str = field(repr=False)
    refresh_token: str = field(repr=False)
    server: str

    def dump(self) -> str:
        return json.dumps(asdict(self))


def entry_name(settings: Settings) -> str:
    """One keyring entry for each server, so that a stand-in never sees or replaces the Google login."""
    where = servers(settings)
    return "google-drive" if where == Servers() else f"google-drive {where.api}"


def load(settings: Settings, *, attended: bool = False) -> Grant:
    secret = credentials.read(settings, entry_name(settings), attended=attended)
    if secret is None:
        raise LoginNeeded("You are not logged in to Google Drive.", LOG_IN)
    source = "What `token_command` printed" if settings.token_command else "The keyring's entry"
    server = servers(settings).api
    try:
        stored = json.loads(secret)
        values = [stored[key] for key in ("client_id", "client_secret", "refresh_token")]
    except (ValueError, KeyError, TypeError, RecursionError):
        values = [None]
    if not all(isinstance(value, str) and value.isascii() and value for value in values):
        raise LoginNeeded(f"{source} is not a qfsyncd login.", LOG_IN)
    if stored.get("server", server) != server:
        raise LoginNeeded(f"{source} is a login for another server than {server}.", LOG_IN)
    return Grant(values[0], values[1], values[2], server)
