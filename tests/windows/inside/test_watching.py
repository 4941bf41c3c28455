"""File events on Windows."""

import threading

from watchdog.observers import winapi

from qfsyncd.system import watching


def test_a_watch_that_is_closed_just_before_its_read_begins_ends(tmp_path, monkeypatch):
    read, cancel = winapi.DirectoryChangeReader._run_inner, winapi._cancel_handle_io
    about_to_read, cancelled = threading.Event(), threading.Event()

    def late_read(*arguments):
        about_to_read.set()
        cancelled.wait()
        read(*arguments)

    monkeypatch.setattr(winapi.DirectoryChangeReader, "_run_inner", late_read)
    monkeypatch.setattr(winapi, "_cancel_handle_io", lambda handle: (cancel(handle), cancelled.set()))
    watch = watching.watch(str(tmp_path), print, recursive=True)
    assert about_to_read.wait(60)
    closing = threading.Thread(target=watch.close, daemon=True)
    closing.start()
    closing.join(60)
    assert not closing.is_alive()
