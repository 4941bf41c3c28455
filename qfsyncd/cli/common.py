"""What every command shares: options, output and the way to a campaign."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import click

from qfsyncd.text import plain

Command = TypeVar("Command", bound=Callable[..., Any])


def json_option(command: Command) -> Command:
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def examples(*lines: str) -> str:
    """An epilog for `--help`."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def say(line: str = "", *, err: bool = False, **style: Any) -> None:
    """Print one line. Whatever a campaign put in it stays text."""
    click.secho(plain(line), err=err, **style)


def next_step(advice: str) -> None:
    say(f"Next: {advice}", dim=True)


def emit(value: object) -> None:
    click.echo(json.dumps(value, indent=2))
