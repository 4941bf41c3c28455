"""What Drive's error replies mean, in the user's terms."""

import json
import re
from typing import Any

from qfsyncd.errors import LoginNeeded, Offline
from qfsyncd.remotes.drive.grant import LOG_IN

_FULL = "Free some space in it (emptying its trash may be enough); saves are kept until then."
_REASONS = {
    "storageQuotaExceeded": ("Google Drive is full.", _FULL),
    "teamDriveFileLimitExceeded": ("The shared drive is full: it holds too many files.", _FULL),
    "numChildrenInNonRootLimitExceeded": ("The Drive folder is full: it holds too many files.", _FULL),
    "dailyLimitExceeded": ("Your Google project has used up today's Drive quota.", "Try again tomorrow."),
    "accessNotConfigured": (
        "The Google Drive API is not enabled for your OAuth client's project.",
        "Enable it in the Google Cloud console (see docs/google-drive.md).",
    ),
}


class Busy(Offline):
    """A rate limit or a server fault: the same request may work in a moment."""


class Gone(Offline):
    """No such ID, as far as this user can see."""


class Taken(Offline):
    """A create with an ID that is already in use."""


class Rejected(Offline):
    """Drive calls the request itself wrong, as it does for an old page token."""


def explain(response: Any, content: bytes) -> Offline:
    status = response.status
    try:
        reason = re.sub(r"\W", "", json.loads(content)["error"]["errors"][0]["reason"])[:60]
    except (ValueError, LookupError, TypeError):
        reason = ""
    code = f"{status} {reason}".strip()
    limited = status == 429 or reason.lower().endswith("ratelimitexceeded")
    if limited or status == 408 or status >= 500:
        what = "is limiting the rate of requests" if limited else "has a fault"
        busy = Busy(f"Google Drive {what} ({code}).", "Try again later; saves are kept until then.")
        wait = response.get("retry-after", "")
        busy.retry_after = min(float(wait), 3600) if wait.isdecimal() else 0
        return busy
    if reason in _REASONS:
        return Offline(*_REASONS[reason])
    if status == 401 or reason == "insufficientPermissions":
        return LoginNeeded(f"Google Drive does not accept the login ({code}).", LOG_IN)
    if status == 403:
        return Offline(
            f"You do not have permission for this in the Drive folder ({code}).",
            "Ask its owner to make you an editor, or link another folder.",
        )
    kind = {400: Rejected, 404: Gone, 409: Taken, 410: Gone}.get(status, Offline)
    return kind(f"Google Drive refused a request ({code}).", "Try again later.")
