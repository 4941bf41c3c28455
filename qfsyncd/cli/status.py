"""`status`, with or without a daemon."""

import json
from contextlib import suppress

import click

from qfsyncd import config
from qfsyncd.cli import client, glance
from qfsyncd.cli.common import examples, json_option, say
from qfsyncd.cli.opening import campaign_argument
from qfsyncd.errors import QfError
from qfsyncd.home import Home
from qfsyncd.sync import registry
from qfsyncd.sync import status as statuses


@click.command(
    epilog=examples(
        "qfsyncd status", "qfsyncd status --watch", "qfsyncd status --check >/dev/null || echo unsafe"
    )
)
@campaign_argument
@click.option("--watch", is_flag=True, help="Keep printing each change. Needs the daemon.")
@click.option(
    "--check", is_flag=True, help="Exit 0 only if every campaign is synced, or saved and has no remote."
)
@json_option
@click.pass_context
def status(ctx: click.Context, wanted: str | None, watch: bool, check: bool, as_json: bool) -> None:
    """Show where each campaign stands, and what to do next."""
    home = Home.find()
    answer = client.status(home)
    name = wanted or None
    # The daemon's names come first: it knows them even while config.toml is broken.
    if wanted and not (answer and any(report["name"] == wanted for report in answer["campaigns"])):
        name = registry.find(config.load(home), wanted).name
    if watch:
        _follow(home, name, as_json)
    if answer is None:
        if client.unanswering:
            say(
                "The daemon does not answer, so this is from the files alone. Run `qfsyncd doctor`.", err=True
            )
        loaded = config.load(home)
        entries = [entry for entry in loaded.campaigns if name in (None, entry.name)]
        answer = {
            "daemon": None,
            "campaigns": [statuses.of_entry(home, entry, loaded.settings) for entry in entries],
        }
    answer["campaigns"] = [report for report in answer["campaigns"] if name in (None, report["name"])]
    ctx.exit(glance.show(answer, as_json=as_json, check=check))


def _follow(home: Home, name: str | None, as_json: bool) -> None:
    try:
        with suppress(ConnectionError, FileNotFoundError, ValueError):
            for event in client.lines(home, "GET /v1/events", None):
                if event["event"] == "heartbeat" or (name and event["campaign"] not in (None, name)):
                    continue
                if as_json:
                    click.echo(json.dumps(event))
                elif event["event"] == "status":
                    click.echo("\n".join(glance.describe(event["status"])))
                elif event["event"] == "config":
                    say(event["message"], fg="red")
    except KeyboardInterrupt:
        raise click.exceptions.Exit(0) from None
    raise QfError("The daemon is not running.", "Start it with `qfsyncd service install`, or `qfsyncd run`.")
