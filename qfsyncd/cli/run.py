"""Commands that serve: the daemon, the page, the chat's hook and tools, and shell completions."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import get_completion_class

from qfsyncd import config, system
from qfsyncd.cli.common import connect, examples, say
from qfsyncd.home import Home
from qfsyncd.problems import QfError

if TYPE_CHECKING:  # the daemon does without `api`, which would stay in its memory
    from qfsyncd import api

_EX_CONFIG = 78


@click.command(epilog=examples("qfsyncd run", "qfsyncd run ~/campaigns/salt-road"))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
def run(paths: tuple[Path, ...]) -> None:
    """Run the daemon in the foreground. Any PATH is added first."""
    from qfsyncd.daemon import main, notifier

    home = Home.find()
    try:
        config.load(home)
    except QfError as error:
        notifier.announce_failed_start(home, error.problem)
        if "NOTIFY_SOCKET" in os.environ:  # tells systemd that restarting will not help
            error.exit_code = _EX_CONFIG
        raise
    for path in paths:
        connect().add(path)
    main.run(home, config.load(home))


@click.command(
    epilog=examples(
        "qfsyncd completion bash >> ~/.bashrc",
        "qfsyncd completion zsh >> ~/.zshrc",
        "qfsyncd completion fish > ~/.config/fish/completions/qfsyncd.fish",
    )
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell."""
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "qfsyncd", "_QFSYNCD_COMPLETE").source())


@click.command(epilog=examples("qfsyncd ui", "qfsyncd ui --no-browser --port 8750"))
@click.option("--no-browser", is_flag=True, help="Only print the address, and serve until Ctrl-C.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Serve at this port until Ctrl-C.")
@click.option("--stop", is_flag=True, help="End the page that is running.")
def ui(no_browser: bool, port: int, stop: bool) -> None:
    """Open a page to see history, go back and choose a side.

    It runs in the background, and ends when no tab has used it for half an hour.
    """
    from qfsyncd.api import page

    qf = connect()
    if stop:
        page.stop(qf.home)
        return
    qf.config()  # a broken file is better reported here than on every page
    if no_browser or port:
        _serve_here(qf, port, opens=not no_browser and system.has_browser())
        return
    say(page.start(qf.home).address)
    say("This address is the page's key: do not share it.", err=True)
    if system.has_browser():
        qf.open_page()


def _serve_here(qf: "api.Client", port: int, *, opens: bool) -> None:
    """Serve the page from this process, taking over from one that is running."""
    from qfsyncd.api import page
    from qfsyncd.web.server import Server

    page.stop(qf.home)
    with Server(qf.home, port) as server:
        system.on_stop(server.stop)
        say(server.address)
        say("The page works until you press Ctrl-C. Its address is its key: do not share it.", err=True)
        if opens:
            qf.open_page()
        server.serve()


@click.command(epilog=examples("qfsyncd hook < event.json"))
def hook() -> None:
    """For the chat plugin: sync before a turn, and save after it.

    It reads the host's event on standard input, and always exits 0.
    """
    from qfsyncd.agent.hook import main

    main()


@click.command(epilog=examples("qfsyncd mcp"))
def mcp() -> None:
    """For the chat plugin: serve its tools on standard input and output."""
    from qfsyncd.agent.tools import build

    build(connect().home).run("stdio")
