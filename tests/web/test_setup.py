"""Set-up on the page."""

import html
import json
import re
import shutil
from contextlib import ExitStack
from urllib.parse import urlencode, urljoin

import pytest
from playwright.sync_api import expect

from qfsyncd import api
from qfsyncd.home import Home
from qfsyncd.web import work
from tests.registry.test_watch import make_old
from tests.remotes.drive.conftest import drive, keyring
from tests.support.device import tree
from tests.support.game import Game
from tests.web.firefox import firefox
from tests.web.newcomer import Newcomer
from tests.web.rig import fetch, follow, new_context, press, serving

__all__ = ["drive", "keyring"]


@pytest.fixture
def arrive(tmp_path, monkeypatch):
    """Makes this process a new device's, and serves its page."""
    monkeypatch.setattr(work, "PATIENCE_SECONDS", 60)
    for name in ("OAUTHLIB_RELAX_TOKEN_SCOPE", "OAUTHLIB_INSECURE_TRANSPORT"):
        monkeypatch.setenv(name, "")
    with ExitStack() as stack:

        def arrived(name="laptop"):
            device = Newcomer(tmp_path, name)
            for variable, value in device.env.items():
                monkeypatch.setenv(variable, value)
            monkeypatch.chdir(device.user)
            device.client = api.Client(Home.at(device.home))
            device.address = stack.enter_context(serving(device.client.home)).address
            return device

        yield arrived


def states(device):
    return {report["name"]: report["state"] for report in device.client.status()["campaigns"]}


def visit(device, path, form=None):
    """The text of the page at which a request ends."""
    answer = fetch(device.address + path, form)
    while answer.status == 303:
        answer = fetch(urljoin(device.address, answer.headers["Location"]))
    return html.unescape(answer.text)


def heading(page, text):
    expect(page.get_by_role("heading", level=1)).to_have_text(text)


def by_keyboard(page, text, key="Enter"):
    """Tab to the control with this text, and use it."""
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate(
            "text => document.activeElement.matches('a, button, input')"
            " && (document.activeElement.labels?.[0] ?? document.activeElement).innerText.includes(text)",
            text,
        ):
            page.keyboard.press(key)
            return
    pytest.fail(f"Tab never reaches {text}")


def test_set_up_by_keyboard_alone(page, arrive):
    device = arrive()
    (device.user / "Dropbox").mkdir()
    Game.new(device.shelf / "salt-road")
    (device.user / "Games").mkdir()
    page.goto(device.address)
    for text, key, onward in [
        ("Choose another folder", "Enter", "**/setup/folder"),
        ("Games", "Enter", "**/setup/folder?at=*"),
        ("Use this folder", "Enter", "**/setup?folder=*"),
        ("salt-road", "Space", "**"),
        ("Continue", "Enter", "**/setup/cloud?*"),
        ("Continue", "Enter", "**/setup/review?*"),
        ("Run in the background", "Space", "**"),
        ("conversation", "Space", "**"),
        ("Set up", "Enter", "**/setup/done/0"),
        ("Add the plugin", "Enter", "**"),
    ]:
        by_keyboard(page, text, key)
        page.wait_for_url(onward)
    expect(page.get_by_text("The plugin was added.")).to_be_visible()
    loaded = device.client.config()
    assert {one.path.name: one.remote for one in loaded.watched} == dict.fromkeys(
        ("Games", "campaigns"), str(device.user / "Dropbox/qfsyncd")
    )
    assert loaded.settings.keep_conversation is True
    assert states(device) == {"salt-road": "synced"}
    assert "plugin add qfsyncd" in (device.user / "codex.log").read_text()
    assert not (device.user / "daemon.pid").exists()


@pytest.mark.slow
def test_set_up_in_firefox(arrive, tmp_path):
    device = arrive()
    Game.new(device.shelf / "salt-road")
    (device.user / "stick").mkdir()
    with firefox(tmp_path / "profile") as browser:
        browser.call("Navigate", url=device.address)
        for text in ("Continue", "Choose another folder", "stick", "Use this folder"):
            browser.press(text)
        browser.find('//p[contains(., "will not survive the loss of this device")]')
        for text in ("Run in the background", "Set up", "See my campaigns"):
            browser.press(text)
        browser.find('//*[contains(@class, "pill")][. = "Synced"]')
    (there,) = (device.user / "stick").glob("salt-road-*")
    assert tree(there, manifest=False) == tree(device.shelf / "salt-road", manifest=False)


def test_two_devices_meet_in_google_drive(browser, arrive, drive, keyring, monkeypatch, tmp_path):
    monkeypatch.setenv("QFSYNCD_DRIVE_API_URL", drive.url)
    first = arrive()
    monkeypatch.setattr(work, "PATIENCE_SECONDS", 0)
    game = Game.new(first.shelf / "salt-road")
    (first.user / "Documents/Codex").mkdir(parents=True)
    (tmp_path / "large.json").write_bytes(b" " * 60_000)
    (tmp_path / "web.json").write_text(json.dumps({"web": {}}))

    def choose_drive(page, device):
        page.goto(device.address)
        for box in page.get_by_role("checkbox").all():
            box.check()
        press(page, "Continue")
        page.get_by_label("Google Drive, without its app").check()
        press(page, "Continue")

    def finish(page):
        page.get_by_label("Run in the background").uncheck()
        press(page, "Set up")
        expect(page.locator(".pill")).to_have_text("Synced")

    with new_context(browser) as context:
        page = context.new_page()
        choose_drive(page, first)
        for file, refusal in (("large.json", "over 50 KB"), ("web.json", "web.json is for a")):
            page.get_by_label("Your client file").set_input_files(tmp_path / file)
            press(page, "Log in")
            expect(page.get_by_role("alert")).to_contain_text(refusal)
        page.get_by_label("Your client file").set_input_files(drive.client_file)
        press(page, "Log in")
        with page.expect_popup() as google:
            follow(page, "Continue at Google")
        expect(google.value.get_by_text("You can close this tab")).to_be_visible()
        google.value.close()
        heading(page, "Ready to set up")
        finish(page)

        second = arrive("desktop")  # it shares the keyring, so it is logged in
        choose_drive(page, second)
        expect(page.locator(".facts")).to_contain_text("salt-road")
        finish(page)
    assert tree(second.shelf / "salt-road", manifest=False) == tree(game.root, manifest=False)
    watched = [*first.client.config().watched, *second.client.config().watched]
    assert (len(watched), len({one.remote for one in watched})) == (3, 1)
    kept = b"".join(tree(first.home).values())
    assert not [secret for secret in drive.oauth.secrets if secret.encode() in kept]


def test_an_answer_that_cannot_be_used_is_asked_again(arrive):
    device = arrive()
    Game.new(device.shelf / "salt-road")
    assert "Tick at least one folder" in visit(device, "setup/cloud?answered=1")
    for remote in ("", device.shelf / "inside", "<b>nowhere", device.user / "no/such", "drive:!"):
        text = visit(device, "setup/review?" + urlencode({"watch": device.shelf, "remote": remote}))
        assert 'role="alert"' in text
        assert "Where should the saves go?" in text
    assert "did not finish" in visit(device, "setup", {"watch": device.shelf, "remote": device.shelf / "x"})
    assert not device.client.config().watched
    assert "Where are your campaigns?" in visit(device, "")


def test_set_up_promises_no_unasked_sync_for_a_folder_inside_onedrive(arrive):
    device = arrive()
    for name, is_carried in (("Nextcloud", True), ("games", False)):
        (folder := device.user / name).mkdir()
        text = visit(device, "setup/review?" + urlencode({"watch": folder, "remote": device.user / "cloud"}))
        assert ("waits for you there" in text) == is_carried
        assert ("will send every turn" in text) != is_carried


def test_an_old_campaign_is_migrated_if_its_box_is_ticked(arrive):
    device = arrive()
    for name in ("ticked", "left"):
        make_old(Game.new(device.shelf / name))
    text = visit(device, "setup/review?" + urlencode({"watch": device.shelf, "remote": "none"}))
    assert sorted(re.findall(r"Migrate (\w+)", text)) == ["left", "ticked"]
    visit(device, "setup", {"watch": device.shelf, "migrate": device.shelf / "ticked"})
    assert states(device) == {"ticked": "local", "left": "invalid"}


def test_a_campaign_that_was_added_by_hand_gets_its_own_folder(arrive):
    device = arrive()
    (stick := device.user / "stick").mkdir()
    (stick / "letter.txt").touch()
    for name in ("one", "two"):
        entry = device.client.add(Game.new(device.shelf / name).root).entry
        assert "Move your saves?" in visit(
            device, "setup/review?" + urlencode({"key": entry.key, "folder": stick})
        )
        visit(device, "setup/move", {"key": entry.key, "remote": stick})
    assert sorted(path.name[:4] for path in stick.iterdir()) == ["lett", "one-", "two-"]
    assert states(device) == {"one": "synced", "two": "synced"}


def test_a_move_takes_the_campaign_that_was_asked_for_and_names_what_it_left(arrive):
    device = arrive()
    for name in ("usual", "apart"):
        Game.new(device.shelf / name)
    device.client.watch(device.shelf, str(device.user / "old"))
    entry = device.client.link("apart", str(device.user / "own")).entry
    (device.user / "own").rename(device.user / "unplugged")
    text = visit(device, "setup/move", {"key": entry.key, "which": "all", "remote": device.user / "new"})
    assert sorted(path.name[:5] for path in (device.user / "new").glob("*-*")) == ["apart", "usual"]
    assert states(device) == {"usual": "synced", "apart": "synced"}
    assert "No note of the move of apart" in text
    assert "stays linked" not in text


def test_a_cloud_that_was_moved_away_from_is_never_preselected(arrive):
    first = arrive()
    shelf = Game.new(first.user / "campaigns/salt").root.parent
    for cloud in ("Dropbox", "Nextcloud"):
        (first.user / cloud).mkdir(exist_ok=True)
        first.client.set_up([shelf], str(first.user / cloud / "qfsyncd"), service=False)
    second = arrive("desktop")
    for cloud, chosen in (("Dropbox", []), ("Nextcloud", ["Nextcloud"])):
        shutil.copytree(first.user / cloud, second.user / cloud, dirs_exist_ok=True)
        text = fetch(f"{second.address}setup/cloud?{urlencode({'watch': second.user / 'campaigns'})}").text
        assert re.findall(r'(\w+).qfsyncd"[^>]* checked', text) == chosen and "moved away" in text


def test_the_overview_names_a_played_copy_once(arrive):
    device = arrive()
    root = Game.new(device.user / "campaigns/salt").root
    device.client.set_up([root.parent], None, service=False)
    Game(shutil.copytree(root, root.with_name("salt-2"))).turn()
    device.client.set_up([root.parent], None, service=False)
    assert fetch(device.address).text.count("that has been played in") == 1
