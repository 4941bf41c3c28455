"""Everyday commands start quickly because of what they do not import. benchmarks/ has the times."""

import os
import re
import subprocess

import pytest

from tests.support.device import Device

HEAVY = {
    *("tomlkit", "rich", "yaml", "keyring", "mcp", "flask", "markdown_it"),
    *("apscheduler", "watchdog", "googleapiclient", "google", "requests"),
    *("qfsyncd.daemon", "qfsyncd.web", "qfsyncd.remotes.drive", "qfsyncd.remotes.rclone"),
}


def imported(device, *command):
    environment = os.environ | device.env | {"PYTHONVERBOSE": "1"}
    done = subprocess.run(
        device.command(*command), env=environment, capture_output=True, text=True, check=True
    )
    return set(re.findall(r"(?m)^import '([\w.]+)'", done.stderr))


@pytest.mark.parametrize("command", ["status", "log", "sync"])
def test_an_everyday_command_imports_nothing_heavy(laptop, command):
    found = imported(laptop, command)
    assert "qfsyncd.history.store" in found
    assert sorted(found & HEAVY) == []


def test_status_does_not_read_the_config_when_a_daemon_answers(laptop):
    assert "pydantic" in imported(laptop, "status")
    with laptop.daemon():
        for arguments in ([], ["causeway", "--json"]):
            assert not {"pydantic", "qfsyncd.api"} & imported(laptop, "status", *arguments)


@pytest.mark.slow
def test_the_daemon_does_not_load_the_api(laptop):
    laptop.env["PYTHONVERBOSE"] = "1"
    with Device.daemon(laptop):  # a new interpreter, and not a fork of this one
        laptop.wait_for("synced")
    found = set(re.findall(r"import '([\w.]+)'", laptop.log.read_text()))
    assert "qfsyncd.daemon.worker" in found
    assert "qfsyncd.api" not in found
