"""Two devices and a remote. Commands run in the test's process, which is cheaper; daemons are real."""

import subprocess
import sys

from click.testing import CliRunner

from qfsyncd.cli.app import app
from tests.support.device import Device, tree
from tests.support.game import Game

BRISK = {"quiet_seconds": 0.3, "turn_seconds": 0.6, "retry_max_seconds": 0.5}


def files(root):
    return tree(root, manifest=False)


def everything(root):
    """With our own folder, for showing that nothing at all was touched."""
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def patched(code):
    """A prefix that runs `code` in the process of `python -m qfsyncd`, before the command."""
    start = "import runpy, sys; sys.argv[:] = sys.argv[3:]; runpy.run_module('qfsyncd', run_name='__main__')"
    return [sys.executable, "-c", f"{code}\n{start}"]


class Player(Device):
    def __init__(self, home, root, **settings):
        super().__init__(home, **settings)
        self.root, self.game = root, Game(root)

    def set(self, **settings):
        self.env |= {f"QFSYNCD_{key.upper()}": str(value) for key, value in settings.items()}

    def run(self, *arguments, code=0, **options):
        """With `prefix`, a process of its own."""
        if options:
            return super().run(*arguments, code=code, **options)
        result = CliRunner().invoke(app, list(map(str, arguments)), env=self.env, catch_exceptions=False)
        done = subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)
        done.text = done.stdout + done.stderr
        assert code is None or done.returncode == code, f"exit {done.returncode}: {done.text}"
        return done

    def kept(self):
        """The files of each entry in history, newest first, read back and rehashed."""
        with self.opened() as campaign:
            history = campaign.history
            return {
                entry.id: {path: history.read(blob) for path, blob in history.files(entry.seq).items()}
                for entry in history.entries()
            }

    def drafts(self):
        return {name: content for name, content in self.kept().items() if name.startswith("d")}

    def play(self, text=None):
        self.game.turn(text)
        self.run("sync")
        return files(self.root)


class Table:
    """A has a campaign, synced with the remote. B joins when it is asked to."""

    def __init__(self, place, *, remote=None, **settings):
        self.place, self.remote = place, remote or place / "remote"
        self.a, self.b = (
            Player(place / f"home-{name}", place / name / "camp", **BRISK | settings) for name in "ab"
        )

    def start(self):
        Game.new(self.a.root)
        self.a.run("add", self.a.root)
        self.a.run("link", self.remote)
        self.a.run("sync")
        return self

    def join(self, *options):
        self.b.run("clone", self.remote, self.b.root, *options)
        return self.b

    def require_synced(self, player, **fields):
        found = player.wait_for("synced", **fields)
        assert files(self.remote) == files(player.root)
        assert Game(self.remote).is_whole()
        return found
