"""Reading manifests of schema 2, within the stated limits. `revision.py` writes them."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qfsyncd.problems import File, Invalid, Problem, TooNew
from qfsyncd.saveset import paths
from qfsyncd.saveset.identity import Blob, Files, SaveRef

MAX_FILES = 50_000
MAX_FILE_BYTES = 64 << 20
MAX_MANIFEST_BYTES = 32 << 20
SCHEMA = 2
Document = dict[str, Any]

_SHA256 = re.compile("[0-9a-fA-F]{64}")
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")


# `where` names what is being read, for messages. Give a `File` for a path inside a campaign.


def check_count(files: int, where: object) -> None:
    if files > MAX_FILES:
        raise Invalid("too-many-files", where=where, limit=MAX_FILES)


def check_file(size: int, where: object) -> None:
    if size > MAX_FILE_BYTES:
        raise Invalid("file-too-large", where=where)


def check_manifest(size: int, where: object) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise Invalid("manifest-too-large", where=where)


class LegacySchema(Invalid):
    """A manifest from before schema 2."""


@dataclass(frozen=True)
class Save:
    """A revision, its save ID and its files, with the manifest that lists them."""

    document: Document
    campaign_id: str
    pair: SaveRef
    files: Files  # canonical: what history holds
    media: Files  # empty unless the profile is `complete`

    @property
    def snapshot(self) -> Document:
        found: Document = self.document["storage"]["snapshot"]
        return found

    @property
    def position(self) -> tuple[int, Document]:
        """The session and the scene."""
        scene = self.snapshot.get("scene")
        return whole_number(self.snapshot.get("session")) or 0, scene if isinstance(scene, dict) else {}

    @property
    def has_moved_on(self) -> bool:
        """Whether the game has begun another session since it made this save."""
        return self.position[0] not in (0, whole_number(self.document.get("currentSession")))

    @property
    def parent_id(self) -> str | None:
        parent = self.snapshot.get("parentSaveId")
        return parent if isinstance(parent, str) else None

    @cached_property
    def recent(self) -> list[SaveRef]:
        """`storage.history`: the last 100 steps, oldest first, ending with this save."""
        listed = self.document["storage"].get("history")
        found = map(pair_of, listed if isinstance(listed, list) else [])
        return [*(pair for pair in found if pair and pair.revision < self.pair.revision), self.pair]

    @property
    def lineage(self) -> list[SaveRef]:
        """Every pair that the manifest itself vouches for."""
        pairs = self.recent
        if self.parent_id and all(pair.save_id != self.parent_id for pair in pairs):
            pairs = [SaveRef(self.pair.revision - 1, self.parent_id), *pairs]
        cloud = pair_of(self.document["storage"].get("cloud"))
        return [cloud, *pairs] if cloud and cloud.revision < self.pair.revision else pairs

    def is_out_of_reach(self, pair: SaveRef) -> bool:
        """Return whether `pair` is too old for this manifest to tell if it is an ancestor."""
        oldest = min(step.revision for step in self.recent)
        return pair.revision < oldest - (oldest == self.pair.revision and self.parent_id is not None)


def whole_number(value: object) -> int | None:
    """Read a count as the game does, which accepts "2" and 2.0 for 2."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,15}\s*", value):
        return int(value)
    return value if type(value) is int and 0 <= value < 10**15 else None


def pair_of(value: object) -> SaveRef | None:
    if not isinstance(value, dict):
        return None
    revision, save_id = whole_number(value.get("revision")), value.get("saveId")
    return SaveRef(revision, save_id) if revision and isinstance(save_id, str) and save_id else None


def json_object(data: bytes, where: object) -> Document:
    """Parse a JSON object. An error gives a position but never the text, which may be the game master's."""
    try:
        found = json.loads(data.decode("utf-8-sig"))
        if _SURROGATE_ESCAPE.search(data):
            json.dumps(found, ensure_ascii=False).encode()
    except UnicodeError:
        raise Invalid("json-not-utf8", where=where) from None
    except json.JSONDecodeError as error:
        if not data.strip():
            raise Invalid("json-empty", where=where) from None
        raise Invalid("json-invalid", where=where, why=error.msg, line=error.lineno) from None
    except (RecursionError, ValueError):
        raise Invalid("json-too-deep", where=where) from None
    if not isinstance(found, dict):
        raise Invalid("json-not-object", where=where)
    return found


def parse(data: bytes, where: object) -> Document:
    """Parse a schema 2 manifest, which may have no save yet."""
    check_manifest(len(data), where)
    document = json_object(data, where)
    schema = whole_number(document.get("schemaVersion", 1))
    if schema is None:
        raise Invalid("manifest-bad-schema", where=where)
    if schema > SCHEMA:
        raise TooNew(where, schema, SCHEMA)
    campaign_id = document.get("campaignId")
    if schema < SCHEMA:
        raise LegacySchema("manifest-schema-1", where=where)
    if not isinstance(campaign_id, str) or not campaign_id.strip():
        raise LegacySchema("manifest-lacks-id", where=where)
    if not isinstance(document.get("storage", {}), dict):
        raise Invalid("manifest-bad-storage", where=where)
    return document


def save_of(
    document: Document, classify: paths.Classify, where: object, like: Save | None = None
) -> Save | None:
    """Return the save that a manifest lists. Rows that equal those of `like` are not checked again."""
    snapshot = document.get("storage", {}).get("snapshot")
    if snapshot is None:
        return None
    pair = pair_of(snapshot)
    if pair is None or not isinstance(snapshot.get("files"), dict):
        raise Invalid("manifest-bad-snapshot", where=where)
    check_count(len(snapshot["files"]), where)
    known = like.files if like else {}
    files: dict[str, Blob] = {}
    media: dict[str, Blob] = {}
    for path, row in snapshot["files"].items():
        old = known.get(path)
        if old and type(row) is dict and old.sha256 == row.get("sha256") and old.size == row.get("bytes"):
            files[path] = old
            continue
        paths.check_listed([path], classify, where)
        blob = _blob(row, path, where)
        if classify(path) == "media":
            media[path] = blob
        else:
            if blob.size > MAX_FILE_BYTES:
                raise Invalid("file-too-large", where=Problem.of("file-in", file=File(path), where=where))
            files[path] = blob
    return Save(document, document["campaignId"], pair, files, media)


def read_save(data: bytes, classify: paths.Classify, where: object, like: Save | None = None) -> Save:
    """Return the save in a manifest from a remote or a ZIP, which must have one."""
    save = save_of(parse(data, where), classify, where, like)
    if save is None:
        raise Invalid("manifest-lists-no-save", where=where)
    return save


def autosave(document: Document) -> Document:
    """Return the autosave policy, with the game's defaults."""
    chosen = document.get("storage", {}).get("autosave")
    defaults = {
        "enabled": True,
        "trigger": "meaningful-turn",
        "compaction": "scene-boundary-or-three-turns",
        "media": "separate",
    }
    chosen = chosen if isinstance(chosen, dict) else {}
    return chosen | {key: value for key, value in defaults.items() if key not in chosen}


def _blob(row: object, path: str, where: object) -> Blob:
    if isinstance(row, dict):
        sha256, size = row.get("sha256"), whole_number(row.get("bytes"))
        if isinstance(sha256, str) and _SHA256.fullmatch(sha256) and size is not None:
            return Blob(sha256.lower(), size)
    raise Invalid("manifest-bad-row", where=where, file=File(path))
