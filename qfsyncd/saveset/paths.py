"""What a path in a campaign is, and whether it is safe to write."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Literal

from qfsyncd.problems import File, Invalid
from qfsyncd.saveset.identity import Files

PathClass = Literal["manifest", "canonical", "media", "excluded"]
LeftOut = Literal["hidden", "litter", "cache", "instructions", "rules", "campaign", "special"]
Classify = Callable[[str], PathClass]

MANIFEST = "questforge.json"
OURS = ".qfsyncd"  # our own folder on a remote
REQUIRED_FILES = (
    "campaign-state.md",
    "game-state.json",
    "player-journal.md",
    "opening-brief.md",
    "visual-bible.md",
    "dm/adventure-spine.md",
    "dm/puzzle-ledger.md",
    "images/visual-index.md",
    "images/visual-ledger.md",
)
REQUIRED_DIRECTORIES = ("characters", "sessions", "checkpoints")
GAME_DIRECTORIES = (*REQUIRED_DIRECTORIES, "images/prompts", "images/assets", "images/viewers", "rules")
CANONICAL_TREES = (*REQUIRED_DIRECTORIES, "dm", "images/prompts")
MEDIA_TREES = ("images/assets", "images/viewers", "audio")
EXCLUDED_SEGMENTS = frozenset({".git", ".questforge", ".pytest_cache", "__pycache__", "rules"})

NAMED_FILES = frozenset(
    {*REQUIRED_FILES, "campaign-conception.json", "analytics/session-events.jsonl", "audio/library.json"}
)
_CANONICAL_PREFIXES = tuple(f"{tree}/" for tree in CANONICAL_TREES)
_MEDIA_PREFIXES = tuple(f"{tree}/" for tree in MEDIA_TREES)
_LITTER = re.compile(
    r"\..+\.sw[a-p]|.+~|\.#.*|#.+#|\._.+|\.~lock\..+#|\.goutputstream-.+|.+\.kate-swp|4913"
    r"|.+___jb_(tmp|old)___|\..+\.tmp|\.DS_Store|(?i:(eh)?thumbs\.db|desktop\.ini)|Icon\r|\.directory|~\$.+"
    r"|\.nfs[0-9a-f]{8,}|\.fuse_hidden[0-9a-f]+|\.smbdelete.+|\.__afs.+|.+:Zone\.Identifier|.+@Syno(EAStream|Resource)"
    r"|\..+\.icloud|~syncthing~.+\.tmp|\.stignore|\.dropbox(\.attr)?|.+\.!sync|.+\.[0-9a-f]{8}\.partial"
    r"|.+\.(nextcloud|owncloud|rsls[a-z]?)"
    r"|\._?sync_[0-9a-f]+\.db.*|\.(owncloud|nextcloud)sync\.log|\.849C9593-D756-4E56-8D6E-42412F2A707B",
    re.DOTALL,
)
# What file servers, mounts and sync tools keep their own things in.
_LITTER_FOLDER = re.compile(
    r"/(?:@eaDir|@tmp|\.@__thumb|#recycle|#snapshot|\.snapshots?|\.AppleDouble|__MACOSX|\.Trashes|\.Trash-[0-9]+"
    r"|\.fseventsd|\.Spotlight-V100|\.TemporaryItems|\$RECYCLE\.BIN|System Volume Information|lost\+found"
    r"|\.stfolder|\.stversions|\.dropbox\.cache|\.sync|\.tmp\.drive(?:download|upload))(?:/|$)"
)
_CACHES = frozenset({"__pycache__", "node_modules"})
_INSTRUCTIONS = frozenset({"agents.md", "agents.override.md", "claude.md", "claude.local.md"})
_PICTURES_AND_SOUNDS = re.compile(
    r".*\.(png|jpe?g|webp|gif|avif|bmp|tiff?|heic|mp3|wav|ogg|oga|opus|flac|m4a|aac|aiff?)", re.I | re.DOTALL
)
_RISKY = re.compile(r'[<>:"\\|?*\x00-\x1f]|[. ]$|^(?i:con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)')
_ALWAYS_SHORT_ENOUGH = 140  # bytes; eCryptfs takes 143
_TIME_IN_NAME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]+")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_LONGEST_PATH = 4095  # no system that we run on opens a longer one
LONGEST_NAME = 255  # bytes
_SUFFIXES = (
    *("nextcloud", "owncloud"),  # these hold one byte, and the rest none
    *("rsls", "rslsa", "rslsi", "rslsv", "rslsz", "rsl~", "bts"),  # Resilio, once BitTorrent Sync
    *("cloud", "cloudf"),  # odrive, for a file and for a folder
)
_ICLOUD = re.compile(r"\.(.+)\.icloud", re.DOTALL)
_EMPTY = re.compile(rf"(.+)\.(?:{'|'.join(_SUFFIXES)}|rsls[a-z])", re.DOTALL)
# A provider that ships Nextcloud's or ownCloud's client gives it a suffix of its own, such as `.kdrive`.
_BRANDED = re.compile(r"(.+\.[a-z]\w{1,4})\.[a-z]\w{5,}", re.DOTALL)


def classify(path: str) -> PathClass:
    """Return Questforge's class for a path relative to the campaign root."""
    if path == MANIFEST:
        return "manifest"
    segments = path.split("/")
    name = segments[-1]
    if (
        not EXCLUDED_SEGMENTS.isdisjoint(segments)
        or name == ".DS_Store"
        or (len(name) > 4 and name[-4:].lower() in (".pyc", ".pyo", ".zip"))
    ):
        return "excluded"
    if path in NAMED_FILES or f"{path}/".startswith(_CANONICAL_PREFIXES):
        return "canonical"
    if path == "images/visual-gallery.html" or f"{path}/".startswith(_MEDIA_PREFIXES):
        return "media"
    return "excluded"


def is_litter(path: str) -> bool:
    """Return whether a path is something that an editor, the OS, a file server or a sync tool left."""
    return bool(_LITTER.fullmatch(path.rpartition("/")[2]) or _LITTER_FOLDER.search(f"/{path}"))


def why_left_out(path: str) -> LeftOut | None:
    """Return the rule that keeps a path from being an attachment, if its name alone shows one."""
    lower = path.lower()  # on most players' disks, another case is the same file
    segments = lower.split("/")
    if is_litter(path):
        return "litter"
    if path.startswith(".") or "/." in path:
        return "hidden"
    if not _CACHES.isdisjoint(segments) or lower.endswith((".pyc", ".pyo")):
        return "cache"
    if segments[-1] in _INSTRUCTIONS:
        return "instructions"
    if segments[0] == "rules" and ("SRD" in path or lower.endswith((".sqlite", ".jsonl"))):
        return "rules"
    return "campaign" if segments[1:] and segments[-1] == MANIFEST else None


def is_attachment(path: str) -> bool:
    """Return whether a path, from anywhere, is safe to keep and to write as an attachment."""
    return is_inside(path) and not (is_named_like_save(path) or why_left_out(path))


def is_named_like_save(path: str) -> bool:
    """Return whether a path belongs to the save, or would on a disk that ignores case."""
    return any(classify(spelling) in ("canonical", "manifest") for spelling in {path, path.lower()})


def is_media(path: str) -> bool:
    """Return whether an attachment is the game's, and not one of the player's own files."""
    return classify(path) == "media"


def is_picture_or_sound(path: str) -> bool:
    return bool(_PICTURES_AND_SOUNDS.fullmatch(path))


def risky_names(paths: Iterable[str]) -> dict[str, str]:
    """Return the names that some disks refuse, each with a path that has it."""
    return {
        name: path
        for path in sorted(paths, reverse=True)
        for name in path.split("/")
        if _RISKY.search(name) or len(name.encode()) > _ALWAYS_SHORT_ENOUGH
    }


def segment_order(path: str) -> list[str]:
    """Return the contract's sort key: `a/b.md` before `a-b.md`."""
    return path.split("/")


def written_order(path: str) -> tuple[str, str, str]:
    """Return a sort key that puts like files together: checkpoints go by the time in their names."""
    directory, _, name = path.rpartition("/")
    when = _TIME_IN_NAME.search(name)
    return directory, when[0] if when else "", name


def is_inside(path: str) -> bool:
    """Return whether a path is relative, stays inside the campaign, and can be a file name."""
    if _UNWRITABLE.search(path) or len(path.encode()) > _LONGEST_PATH:
        return False
    return all(
        segment not in ("", ".", "..") and len(segment.encode()) <= LONGEST_NAME
        for segment in path.split("/")
    )


def check_listed(paths: Iterable[str], kind_of: Classify, where: object) -> None:
    """Refuse paths from a manifest, a remote or a ZIP that are not campaign files."""
    for path in paths:
        if not is_inside(path) or kind_of(path) not in ("canonical", "media"):
            raise Invalid("listed-path-outside", where=where, file=File(path))


def parents(path: str) -> list[str]:
    segments = path.split("/")
    return ["/".join(segments[:end]) for end in range(1, len(segments))]


def check_tree(paths: Iterable[str], directories: Iterable[str], where: object) -> None:
    """Refuse a list in which one name is both a file and a folder."""
    files = set(paths)
    # In this order a folder's content follows its name. Listing every parent would be quadratic in depth.
    ordered = sorted(files.union(f"{name}/" for name in directories), key=segment_order)
    for path, following in pairwise(ordered):
        if path in files and following.startswith(f"{path}/"):
            raise Invalid("listed-as-file-and-folder", where=where, file=File(path))


def folding_pairs(paths: Iterable[str]) -> list[tuple[str, str]]:
    """Return the pairs of names that a volume which ignores case or Unicode form would take for one file."""
    first: dict[str, str] = {}
    pairs = []
    for path in sorted(paths):
        twin = first.setdefault(unicodedata.normalize("NFC", path).casefold(), path)
        if twin != path:
            pairs.append((twin, path))
    return pairs


def original_name(name: str, size: int) -> str | None:
    """Return the name that a file stands in for, if its own name and size are a placeholder's."""
    if size > 1 and not name.endswith(".icloud"):
        return None
    found = _ICLOUD.fullmatch(name)
    if not found and size <= 1:
        found = _EMPTY.fullmatch(name) or (_BRANDED.fullmatch(name) if size else None)
    return found[1] if found else None


def names_for(name: str) -> list[str]:
    """Return the names that a placeholder for `name` is known to have."""
    return [f".{name}.icloud", *(f"{name}.{suffix}" for suffix in _SUFFIXES)]


def hide_any(files: Files) -> bool:
    """Return whether a save lists a placeholder in place of a file, as the game will if it finds one."""
    for path, blob in files.items():
        folder, slash, name = path.rpartition("/")
        if (original := original_name(name, blob.size)) and f"{folder}{slash}{original}" not in files:
            return True
    return False
