import codecs
import json
import shutil

import pytest

from qfsyncd.campaigns.base import View
from qfsyncd.campaigns.questforge.kind import Questforge
from qfsyncd.saveset import paths
from qfsyncd.saveset.identity import blob_of
from tests.support import needs
from tests.support.device import tree
from tests.support.game import Blocked, Game, fresh_files
from tests.support.problems import says

KIND = Questforge()
FILES = fresh_files()
STATE = json.loads(FILES["game-state.json"])
DOCUMENT = {"currentSession": 1}


def view(files):
    canonical = {path: blob_of(data) for path, data in files.items() if KIND.classify(path) == "canonical"}
    return View(canonical, lambda path, blob: files[path])


def with_state(**fields):
    return FILES | {"game-state.json": json.dumps(STATE | fields).encode()}


def without(path):
    return {name: data for name, data in FILES.items() if name != path}


def test_the_example_is_a_whole_save_that_the_game_can_play(tmp_path):
    game = Game(shutil.copytree(needs.PROJECT / "examples/campaign", tmp_path / "copy"))
    assert game.is_whole()
    assert KIND.problem(view(tree(game.root)), game.manifest()) is None
    assert game.turn()["revision"] == 2


def test_the_model_of_a_turn_is_seen_half_written_until_it_commits(tmp_path):
    game = Game.new(tmp_path)
    steps = game.turn_steps("A step")
    next(steps)
    assert says(KIND.problem(view(tree(tmp_path)), DOCUMENT).cause, "json-empty")
    with pytest.raises(Blocked, match="invalid_game_state"):
        game.commit()
    assert [game.is_whole() for _ in steps] == [False] * 8
    assert game.is_whole()
    assert game.commit()["revision"] == 2


@pytest.mark.parametrize("path", paths.REQUIRED_FILES)
def test_a_missing_required_file_is_named(path):
    assert path in KIND.problem(view(without(path)), DOCUMENT).cause


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (FILES | {"game-state.json": b'{"a": SPOILERMARK'}, "not valid JSON"),
        (FILES | {"game-state.json": b'"SPOILERMARK"'}, "not a JSON object"),
        (with_state(version=True), "`version`"),
        (with_state(version="SPOILERMARK"), "`version`"),
        (with_state(party={}), "`party`"),
        (with_state(characters=[]), "`characters`"),
        (with_state(combat=None), "`combat`"),
    ],
)
def test_a_bad_game_state_is_named_every_time_but_not_quoted(files, cause):
    assert KIND.problem(view(FILES), DOCUMENT) is None
    for _ in range(2):
        message = str(KIND.problem(view(files), DOCUMENT))
        assert message.startswith("game-state.json")
        assert cause in message
        assert "SPOILERMARK" not in message


def test_a_known_game_state_is_not_read_again():
    assert KIND.problem(view(FILES), DOCUMENT) is None
    assert KIND.problem(View(view(FILES).files, lambda *_: pytest.fail("read again")), DOCUMENT) is None


@pytest.mark.parametrize(
    ("session", "log", "cause"),
    [
        ("1", "sessions/session-1000.md", None),
        (1, "sessions/session-002 (conflicted copy).md", None),
        (999, "sessions/session-999.md", None),
        (7, None, None),
        (1, "sessions/session-002.md", "session 1, but the latest log is sessions/session-002.md"),
        (3, "sessions/session-002.md", "session 3, but"),
        (0, None, "`currentSession`"),
        (True, None, "`currentSession`"),
    ],
)
def test_sessions(session, log, cause):
    files = view(FILES | {log: b""} if log else without("sessions/session-001.md"))
    document = {"currentSession": session}
    problem = KIND.problem(files, document)
    assert cause in problem.cause if cause else problem is None
    assert KIND.problem(files, KIND.adopting(files, document)) is None


@pytest.mark.parametrize(
    ("alias", "original"),
    [
        ("player-journal-session-001.md", "player-journal.md"),
        ("sessions/player-journal-session-002.md", "player-journal.md"),
        ("images/old-visual-index-session-001.md", "images/visual-index.md"),
    ],
)
def test_a_legacy_alias_blocks_only_when_it_differs(tmp_path, alias, original):
    game = Game.new(tmp_path)
    for data in (FILES[original], FILES[original].upper(), b"shorter"):
        (tmp_path / alias).write_bytes(data)
        files = view(tree(tmp_path))
        problem = KIND.stray_problem(tmp_path, files, tree(tmp_path).keys() - files.files.keys())
        assert bool(problem) == bool(game.problems()) == (data != FILES[original])
    assert problem.cause.startswith(f"{alias} is an old-style copy of {original}")


def test_an_alias_that_is_a_link_or_has_gone_is_ignored(tmp_path):
    (tmp_path / "player-journal-session-001.md").symlink_to(__file__)
    strays = ["player-journal-session-001.md", "player-journal-session-002.md"]
    assert KIND.stray_problem(tmp_path, view(FILES), strays) is None


def test_locate(tmp_path):
    (tmp_path / "game-state.json").touch()
    assert KIND.locate(tmp_path) is None
    assert KIND.locate(tmp_path / "game-state.json") is None
    (tmp_path / "player-journal.md").touch()
    assert KIND.locate(tmp_path) == tmp_path
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/questforge.json").touch()
    assert KIND.locate(tmp_path / "broken") == tmp_path / "broken"


def test_a_remote_is_recognised_by_campaign_files():
    assert KIND.is_recognised(["game-state.json"])
    assert KIND.is_recognised(["dm", "sessions"])
    assert not KIND.is_recognised(["README.md", "images", "sessions"])


def test_mid_turn():
    changed = ["game-state.json", "sessions/session-001.md", "analytics/session-events.jsonl"]
    changed += ["images/prompts/gate.md", "images/visual-index.md", "images/visual-ledger.md"]
    others = ["player-journal.md", "sessions/.session-001.md.swp"]
    assert [path for path in changed + others if KIND.is_mid_turn([path])] == changed


def test_only_a_new_checkpoint_is_a_milestone():
    marked = FILES | {"checkpoints/a.json": b"{}"}
    assert KIND.marks(view(FILES), view(marked)).milestone
    assert not KIND.marks(
        view(marked), view(marked | {"checkpoints/a.json": b"", "checkpoints/a~": b""})
    ).milestone


def test_position_keeps_the_scene_or_makes_the_games_default():
    files, scene = view(FILES | {"sessions/session-002.md": b""}), {"id": "x", "extra": 1}
    assert KIND.position(files, {"currentSession": "2", "currentScene": scene}, files) == (2, scene)
    assert KIND.position(files, {}, files) == (2, {"id": "session-002:scene-001", "label": "current scene"})


def test_summary():
    found = KIND.summary(view(FILES), (3, {"id": "s", "label": "First snow", "plan": "SPOILERMARK"}))
    assert (found.headline, found.chapter, found.scene) == (
        "Session 3, First snow",
        "Session 3",
        "First snow",
    )
    assert found.details == {"session": 3, "scene": {"id": "s", "label": "First snow"}}
    assert found.hit_points == {"Tamsin Vale": (12, 12)}


def test_pages_are_the_players_unless_asked():
    assert KIND.pages(view(FILES), spoilers=False) == ["player-journal.md", "characters/tamsin-vale.md"]
    assert "dm/adventure-spine.md" in KIND.pages(view(FILES), spoilers=True)


def test_warnings():
    assert KIND.warnings(view(FILES), []) == []
    odd = FILES | {
        "game-state.json": codecs.BOM_UTF8 + FILES["game-state.json"],
        "dm/player-journal-session-001.md": FILES["player-journal.md"],
    }
    alias, mark = KIND.warnings(view(odd), [])
    assert alias.code == "old-copy-present"
    assert mark.code == "game-state-has-bom"
    assert KIND.problem(view(odd), DOCUMENT) is None
