"""One Drive file or folder, and what several with the same name amount to."""

from typing import Any, NamedTuple

from qfsyncd.remotes.base import Item
from qfsyncd.text import some

FOLDER = "application/vnd.google-apps.folder"
FIELDS = "id,name,mimeType,parents,trashed,version,size,md5Checksum,sha256Checksum,resourceKey,driveId"
_GOOGLE = "application/vnd.google-apps."


class Node(NamedTuple):
    id: str
    parent: str = ""
    name: str = ""
    mime: str = FOLDER
    trashed: bool = False
    version: int = 0  # only ever rises, so it tells a stale listing from a fresh one
    size: int = 0
    md5: str = ""
    sha256: str = ""
    resource_key: str = ""
    drive_id: str = ""

    @classmethod
    def of(cls, reply: dict[str, Any]) -> "Node":
        return cls(
            reply["id"],
            (reply.get("parents") or [""])[0],
            reply["name"],
            reply["mimeType"],
            reply.get("trashed", False),
            int(reply.get("version", 0)),
            int(reply.get("size", 0)),
            reply.get("md5Checksum", "").lower(),
            reply.get("sha256Checksum", "").lower(),
            reply.get("resourceKey", ""),
            reply.get("driveId", ""),
        )

    @property
    def is_dir(self) -> bool:
        return self.mime == FOLDER

    def is_at(self, parent: str, name: str) -> bool:
        return not self.trashed and (self.parent, self.name) == (parent, name)


def describe(path: str, nodes: list[Node]) -> Item:
    """Twin folders are one folder, and twin files are one file if their bytes are the same."""
    first = nodes[0]
    if oddity := _oddity(nodes):
        return Item(path, remote_id=first.id, oddity=oddity)
    if first.is_dir:
        return Item(path, remote_id=first.id, is_dir=True)
    stamp = f"{first.md5}:{first.size}" if first.md5 else ""
    return Item(path, first.size, first.sha256 or None, first.id, stamp)


def _oddity(nodes: list[Node]) -> str:
    first = nodes[0]
    if "/" in first.name or first.name in ("", ".", ".."):
        return "a name that no file on disk can have"
    if all(node.is_dir for node in nodes):
        return ""
    # Without a checksum, nothing shows that two files are the same.
    contents = {(node.size, node.md5 or node.sha256 or node.id) for node in nodes}
    if len(contents) > 1 or len({node.sha256 for node in nodes if node.sha256}) > 1:
        return f"{len(nodes)} different files with one name (IDs {some([node.id for node in nodes])})"
    if first.mime == f"{_GOOGLE}shortcut":
        return "a Drive shortcut"
    return "a Google document, not a plain file" if first.mime.startswith(_GOOGLE) else ""
