import hashlib
import io
import os
import shutil
import socket
import threading

import pytest

from qfsyncd.problems import Held, Invalid, Offline, QfError
from tests.remotes.contract import MIB, Sink, get, put
from tests.remotes.rclone_servers import BUILDS, obscured, prepared, relaying, webdav
from tests.support.device import tree, until
from tests.support.problems import raises

on_both = pytest.mark.parametrize("build", BUILDS)


def test_crypt_shows_the_server_neither_names_nor_text(connect, disk, store):
    vault = {"type": "crypt", "remote": "disk:vault", "password": obscured("open sesame")}
    encrypted = prepared(connect(vault, others={"disk": disk}))
    put(encrypted, "dm/spine.md", b"the mayor is the lich")
    assert get(encrypted, "dm/spine.md") == b"the mayor is the lich"
    ((name, stored),) = tree(store).items()
    assert "spine" not in name and b"lich" not in stored


@pytest.mark.parametrize(
    "address",
    ["rclone:", "rclone:x", "rclone::local:/tmp", "rclone:--config=x:y", "rclone:a,b=c:d", "rclone:/a:b"],
)
def test_an_address_is_never_a_flag_or_a_connection_string(connect, disk, address):
    with raises(Invalid, "not-an-rclone-remote"):
        connect(disk, address=address)


@on_both
def test_any_root_is_a_path_and_storage_that_cannot_move_is_written_directly(connect, disk, store):
    roots = ["", "-v/", "x,y=z:", "a [b]", "c/[d] #1?/e", "f//g/./h", "100%41"]
    for root in roots:
        remote = prepared(connect(disk, "--disable=Move", address=f"rclone:cloud:{root}"))
        put(remote, "a", root.encode())
        assert get(remote, "a") == root.encode()
    assert tree(store) == {os.path.normpath(f"./{root}/a"): root.encode() for root in roots}
    assert not list(store.rglob(".qfsyncd"))


@on_both
def test_a_missing_root_is_offline_and_is_not_made_again(connect, disk, store):
    remote = connect(disk)
    shutil.rmtree(store / "my campaign")
    for call in (lambda: remote.list(""), lambda: remote.stat("a"), lambda: put(remote, "a", b"")):
        with raises(Offline, "rclone-folder-missing"):
            call()
    assert os.listdir(store) == []
    (store / "my campaign").touch()
    for call in (lambda: remote.prepare(create=True), lambda: remote.list("")):
        with raises(Offline, "rclone-folder-missing"):
            call()


def test_an_interrupted_upload_leaves_the_old_file_and_old_leftovers_are_cleared(connect, disk, store):
    class Cut(io.BytesIO):
        def read(self, size):
            if self.tell() > 2 * MIB:
                raise OSError(5, "Input/output error")
            return super().read(size)

    root = store / "my campaign"
    (root / ".qfsyncd/tmp").mkdir(parents=True)
    (root / "a.md").write_bytes(b"old")
    for name in (".qfsyncd-old.tmp", "theirs"):
        (root / ".qfsyncd/tmp" / name).touch()
        os.utime(root / ".qfsyncd/tmp" / name, (0, 0))
    with pytest.raises(OSError, match="Input/output"):
        connect(disk).write("a.md", Cut(bytes(8 * MIB)), 8 * MIB)
    assert tree(root) == {"a.md": b"old"}
    left = os.listdir(root / ".qfsyncd/tmp")
    assert "theirs" in left and ".qfsyncd-old.tmp" not in left


@pytest.mark.parametrize("fault", ["refuse", "lose"])
def test_a_failed_move_over_the_old_file_is_finished(connect, disk, store, dav_port, fault):
    (store / "my campaign/a.md").write_bytes(b"old")
    faults = [fault]
    with relaying(dav_port, lambda method, _: faults.pop() if method == "MOVE" and faults else None) as port:
        put(connect(webdav(port)), "a.md", b"new")
    assert not faults
    assert [file.read_bytes() for file in store.rglob("*") if file.is_file()] == [b"new"]


@on_both
def test_a_rename_that_webdav_always_refuses_is_tried_once(connect, disk, store, dav_port, build):
    (store / "my campaign/a.md").write_bytes(b"old")
    methods = []
    with relaying(dav_port, lambda method, _: methods.append(method)) as port:
        put(remote := connect(webdav(port)), "a.md", b"newer")
        methods.clear()
        put(remote, "a.md", b"newest")
    assert methods.count("MOVE") == 1
    assert tree(store / "my campaign") == {"a.md": b"newest"}


@pytest.mark.parametrize("build", ["new"])
def test_a_passing_refusal_leaves_later_renames_atomic(connect, disk, store, dav_port, build):
    (store / "my campaign/a.md").write_bytes(b"old")
    methods, faults = [], ["refuse"]

    def meddle(method, _):
        methods.append(method)
        return faults.pop() if method == "MOVE" and faults else None

    with relaying(dav_port, meddle) as port:
        put(remote := connect(webdav(port)), "a.md", b"newer")
        methods.clear()
        put(remote, "a.md", b"newest")
    assert not faults and "DELETE" not in methods


@on_both
def test_a_download_that_is_cut_off_is_not_taken_for_the_file(connect, disk, store, dav_port, build):
    (store / "my campaign/a.md").write_bytes(bytes(MIB))
    with relaying(dav_port, lambda method, _: "cut" if method == "GET" else None) as port:
        sink = Sink()
        with pytest.raises(Offline):
            connect(webdav(port)).read("a.md", sink, 2 * MIB)
    assert sum(map(len, sink.chunks)) < MIB


@on_both
def test_a_source_can_stop_an_upload_that_is_under_way(connect, disk, store, tmp_path):
    root, stop = store / "my campaign", QfError("Paused.")
    (root / "a.md").write_bytes(b"old")

    def staged():
        return [file for file in root.glob(".qfsyncd/tmp/*") if file.stat().st_size]

    class Asking(io.BytesIO):
        def read(self, size):
            if 0 < self.tell() < 64 * MIB and staged():  # so it is told how far rclone has come
                raise stop
            return super().read(size)

    remote = connect(disk, "--bwlimit=1M")
    with pytest.raises(QfError) as raised:
        remote.write("a.md", Asking(bytes(64 * MIB)), 64 * MIB)
    assert raised.value is stop
    until(lambda: not os.listdir(root / ".qfsyncd/tmp"))  # rclone gave up too
    assert tree(root) == {"a.md": b"old"} and get(remote, "a.md") == b"old"
    assert not any(tree(tmp_path / "home/rclone").values())


def test_a_file_that_cannot_be_opened_is_named_and_is_not_absent(connect, disk, store, dav_port):
    (store / "my campaign/a.md").write_bytes(b"data")
    with (
        relaying(dav_port, lambda method, _: "refuse" if method == "GET" else None) as port,
        pytest.raises(Offline, match=r"a\.md could not be opened"),
    ):
        get(connect(webdav(port)), "a.md")


def test_a_refusal_means_absent_only_where_a_file_is_in_the_way(connect, disk, store, dav_port):
    (store / "my campaign/file").touch()
    (store / "my campaign/folder").mkdir()
    with relaying(dav_port, lambda _, path: "refuse" if path.count("/") > 2 else None) as port:
        remote = connect(webdav(port))
        assert remote.list("file") == {} and remote.stat("file/a.md") is None
        for call in (lambda: remote.list("folder"), lambda: remote.stat("folder/a.md")):
            with pytest.raises(Offline, match="403"):
                call()


def test_a_sink_can_stop_a_download(connect, disk, store):
    class Paused:
        def write(self, piece):
            raise stop

    stop = Offline("Not rclone's.")
    (store / "my campaign/a.md").write_bytes(bytes(8 * MIB))
    with pytest.raises(Offline) as raised:
        connect(disk).read("a.md", Paused(), 8 * MIB)
    assert raised.value is stop


def test_closing_ends_a_call_that_is_waiting(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        remote, heard = connect(webdav(silent.getsockname()[1]), request_seconds=600), []
        threading.Thread(target=lambda: (heard.append(silent.accept()[0]), remote.close())).start()
        with pytest.raises(Offline):
            remote.list("")
        heard[0].close()


@pytest.mark.parametrize("build", ["new"])  # 1.60 never asks WebDAV to overwrite, so it must delete first
def test_replacing_a_file_just_checked_takes_only_rclones_own_requests(connect, disk, dav_port):
    seen = []
    with relaying(dav_port, lambda method, path: seen.append((method, path))) as port:
        remote = connect(webdav(port))
        put(remote, "dm/a.md", b"old")
        remote.stat("dm/a.md")
        seen.clear()
        put(remote, "dm/a.md", b"new")
    assert [method for method, _ in seen].count("PUT") == 1 and len(seen) <= 7, seen


@on_both
def test_a_hash_is_given_only_if_it_comes_from_the_stored_bytes(connect, disk, tmp_path):
    assert put(connect(disk), "a.md", b"data").sha256 == hashlib.sha256(b"data").hexdigest()
    noting = {"type": "hasher", "remote": "disk:", "hashes": "sha256"}
    remote = connect(noting, f"--cache-dir={tmp_path}/cache", others={"disk": disk})
    assert put(remote, "a.md", b"data").sha256 is remote.stat("a.md").sha256 is None


def test_a_name_that_rclone_would_change_is_a_hold(connect, disk):
    with raises(Held, "rclone-name-not-allowed"):
        put(connect(disk), "a␊.md", b"")


def test_the_shells_rclone_options_do_not_reach_our_calls(connect, disk, store, monkeypatch):
    for name, value in {"DRY_RUN": "true", "PROGRESS": "true", "EXCLUDE": "*.md"}.items():
        monkeypatch.setenv(f"RCLONE_{name}", value)
    (store / "my campaign/a.md").touch()
    remote = connect(disk)
    assert list(remote.list("")) == ["a.md"]
    remote.remove("a.md")
    assert tree(store) == {}


def test_a_silent_server_meets_the_deadline_and_a_closed_one_leaks_no_password(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        with pytest.raises(Offline, match=r"did not answer within 0\.5 seconds"):
            connect(webdav(port), request_seconds=0.5).list("")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Offline, match="connection refused") as raised:
            connect({"type": "webdav", "url": url}).list("")
    assert "hunter2" not in str(raised.value)


@on_both
def test_set_up_mistakes_name_their_fix(connect, disk, tmp_path):
    with raises(Offline, "rclone-remote-unknown"):
        connect(disk, address="rclone:clod:x").prepare(create=True)
    with raises(Offline, "rclone-not-runnable"):
        connect(disk, rclone_command="no-such-rclone").list("")
    with raises(Offline, "not-rclone"):
        connect(disk, rclone_command="echo").list("")
    with pytest.raises(Invalid, match="No closing quotation"):
        connect(disk, rclone_command="'rclone")
    with pytest.raises(Offline, match="unknown flag"):
        connect(disk, "--no-such-flag").list("")
    remote = connect(disk, "--quiet")
    (tmp_path / "rclone.conf").write_text("RCLONE_ENCRYPT_V0:\n" + "A" * 80)
    with raises(Offline, "rclone-config-encrypted"):
        remote.list("")


def test_a_file_that_goes_between_looking_and_reading_is_absent(connect, disk, store):
    (file := store / "my campaign/a.md").write_bytes(b"here")
    remote = connect(disk)
    assert remote.stat("a.md").size == 4
    file.unlink()
    assert get(remote, "a.md") is None


def test_a_folder_and_a_file_can_take_each_others_name(connect, disk, store):
    remote = connect(disk)
    put(remote, "dm/maps/deep/a.md", b"kept")
    with raises(Held, "is-folder-holding"):
        remote.remove_directory("dm/maps")
    remote.remove("dm/maps/deep/a.md")
    remote.remove_directory("dm/maps")
    put(remote, "dm/maps", b"a file")
    remote.remove_directory("dm/maps")
    assert tree(store / "my campaign") == {"dm/maps": b"a file"}
    assert remote.stat("dm/maps/a.md") is None
    remote.remove("dm/maps")
    put(remote, "dm/maps/deep/a.md", b"back")
    assert tree(store / "my campaign") == {"dm/maps/deep/a.md": b"back"}
