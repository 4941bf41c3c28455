"""The `Kind` for a Questforge campaign."""

import codecs
from collections.abc import Collection, Iterable
from pathlib import Path

from qfsyncd import system
from qfsyncd.campaigns.base import Change, Checkpoint, Marks, Outlook, Position, Summary, View
from qfsyncd.campaigns.questforge import changes, gallery, mechanics, prose, rules
from qfsyncd.campaigns.questforge.rules import GAME_STATE, JOURNAL
from qfsyncd.problems import File, Invalid, Problem, explained
from qfsyncd.saveset import paths
from qfsyncd.saveset.identity import Blob
from qfsyncd.saveset.manifest import Document

_ROOT_FILES = frozenset(path for path in paths.REQUIRED_FILES if "/" not in path)
_ROOT_DIRECTORIES = frozenset({*paths.REQUIRED_DIRECTORIES, "dm"})
_REMEMBERED_STATES = 256


class Questforge:
    name = "questforge"
    manifest_name = paths.MANIFEST
    manifest_in_folder = True
    required_directories: tuple[str, ...] = paths.REQUIRED_DIRECTORIES
    game_directories: tuple[str, ...] = paths.GAME_DIRECTORIES
    archive_directories: tuple[str, ...] = paths.CANONICAL_TREES
    media_directories: tuple[str, ...] = paths.MEDIA_TREES
    named_files: frozenset[str] = paths.NAMED_FILES
    vital_files: tuple[str, ...] = paths.REQUIRED_FILES
    skipped_directories = paths.EXCLUDED_SEGMENTS

    def __init__(self) -> None:
        # One instance serves every campaign, so remembering only the last would thrash.
        self._valid_states: set[Blob] = set()

    def locate(self, path: Path) -> Path | None:
        def has(name: str) -> bool:
            return system.lexists(path / name)

        return path if has(paths.MANIFEST) or sum(map(has, _ROOT_FILES)) >= 2 else None

    def destination(self, path: Path) -> Path:
        return path

    def default_name(self, root: Path) -> str:
        return root.name

    def classify(self, path: str) -> paths.PathClass:
        return paths.classify(path)

    def is_recognised(self, names: Collection[str]) -> bool:
        found = set(names)
        return paths.MANIFEST in found or bool(found & _ROOT_FILES) or len(found & _ROOT_DIRECTORIES) >= 2

    def is_secret(self, path: str) -> bool:
        return changes.is_secret(path)

    def is_mid_turn(self, changed: Iterable[str]) -> bool:
        in_turn = ("sessions/", "analytics/", "images/")  # a picture may be drawn before the prose
        return any(
            path == GAME_STATE or (path.startswith(in_turn) and not paths.is_litter(path)) for path in changed
        )

    def problem(self, view: View, document: Document) -> Invalid | None:
        if missing := [path for path in paths.REQUIRED_FILES if path not in view.files]:
            return Invalid("required-files-missing", files=File.each(missing))
        state = view.files[GAME_STATE]
        if state not in self._valid_states:
            if problem := rules.state_problem(view.load(GAME_STATE, state)):
                return problem
            if len(self._valid_states) >= _REMEMBERED_STATES:
                self._valid_states.clear()
            self._valid_states.add(state)
        return rules.session_problem(view.files, document)

    def stray_problem(self, root: Path, view: View, strays: Collection[str]) -> Invalid | None:
        # A copy inside sessions/ or dm/ is canonical itself, and blocks the game all the same.
        for alias, canonical in rules.aliases([*view.files, *strays]):
            wanted, known = view.files.get(canonical), view.files.get(alias)
            try:
                if wanted and (known != wanted if known else rules.differs_on_disk(root / alias, wanted)):
                    return rules.alias_conflict(alias, canonical)
            except OSError as error:
                return Invalid(explained(error, root).problem)
        return None

    def position(self, view: View, document: Document, before: View) -> Position:
        latest = rules.latest_session(view.files)
        session = rules.current_session(document) or latest or 1
        return session, rules.current_scene(document, latest or session)

    def adopting(self, view: View, document: Document) -> Document:
        session = rules.latest_session(view.files) or rules.current_session(document) or 1
        if rules.current_session(document) not in (None, session) and "currentScene" in document:
            document = document | {
                "currentScene": rules.current_scene({}, session)
            }  # it was another session's
        return document | {"currentSession": session}

    def marks(self, before: View, after: View) -> Marks:
        added = (path for path in after.files.keys() - before.files.keys() if path.startswith("checkpoints/"))
        return Marks(milestone="checkpoint" if any(not paths.is_litter(path) for path in added) else "")

    def checkpoints(self, view: View) -> list[Checkpoint]:
        table = changes.table(view)
        listed = table.checkpoints if table else {}
        return [Checkpoint(label, f"checkpoints/{key}.json", GAME_STATE) for key, label in listed.items()]

    def summary(self, view: View, position: Position) -> Summary:
        session, scene = position
        # Other keys of the scene are not known to be the player's.
        known = {key: scene[key] for key in ("id", "label") if isinstance(scene.get(key), str)}
        label = " ".join((known.get("label") or known.get("id", "")).split())
        chapter = f"Session {session}" if session else ""
        table = changes.table(view)
        party = table.party if table else {}
        return Summary(
            headline=", ".join(filter(None, (chapter, label))),
            chapter=chapter,
            scene=label,
            details={"session": session, "scene": known},
            hit_points=mechanics.hit_points(table) if table else {},
            belongings={name: mechanics.belongings(hero) for name, hero in party.items()},
            conditions={name: hero.conditions for name, hero in party.items()},
        )

    def outlook(self, view: View) -> Outlook:
        journal = view.read(JOURNAL) or b""
        log = view.read(max(filter(prose.SESSION_LOG.fullmatch, view.files), default="")) or b""
        places = [beat.text for beat in prose.beats(log) if beat.field == "location"]
        return Outlook(
            location=places[-1] if places else "",
            objective=" ".join(
                prose.listed_under(journal, ("current objective", "objective", "objetivo actual"))
            ),
            threads=tuple(prose.listed_under(journal, ("open threads", "hilos abiertos"))),
        )

    def gallery(self, view: View) -> dict[str, bool]:
        return gallery.pictures(view.read(gallery.VISUAL_INDEX) or b"")

    def changes(self, before: View, after: View, *, spoilers: bool) -> list[Change]:
        return list(changes.between(before, after, spoilers=spoilers))

    def warnings(self, view: View, earlier: Iterable[tuple[str, View]]) -> list[Problem]:
        found = [
            rules.alias_warning(alias, canonical)
            for alias, canonical in rules.aliases(view.files)
            if view.files[alias] == view.files.get(canonical)
        ]
        if (view.read(GAME_STATE) or b"").startswith(codecs.BOM_UTF8):
            found.append(Problem.of("game-state-has-bom"))
        return found + rules.hero_warnings(view, earlier)

    def pages(self, view: View, *, spoilers: bool) -> list[str]:
        readable = (
            path
            for path in view.files
            if path.lower().endswith((".md", ".txt")) and not paths.is_litter(path)
            if spoilers or not self.is_secret(path)
        )
        return sorted(readable, key=changes.reading_order)
