"""One campaign: its folder, its history, its remote and its locks."""

import shlex
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Self

from qfsyncd import campaigns, system
from qfsyncd.campaigns.base import View
from qfsyncd.campaigns.folder import Folder, Stamps
from qfsyncd.config import CampaignConfig, Settings
from qfsyncd.errors import Damaged, Invalid, Moved, QfError
from qfsyncd.history.entry import Entry, Origin
from qfsyncd.history.store import History
from qfsyncd.home import Home
from qfsyncd.remotes import open_remote
from qfsyncd.saveset.identity import Blob
from qfsyncd.saveset.manifest import Document, Save
from qfsyncd.sync.connection import Connection, Progress, silent
from qfsyncd.sync.once import once
from qfsyncd.sync.state import Link, Local, as_note


class Campaign:
    def __init__(self, home: Home, config: CampaignConfig, settings: Settings) -> None:
        self.home = home
        self.config = config
        self.settings = settings
        self.name = config.name
        self.ref = shlex.quote(config.name)  # for commands that we suggest
        self.root = config.path
        self.kind = campaigns.named(config.kind)
        self.history = History(home.directory("history") / f"{config.key}.sqlite")
        self.parsed: tuple[bytes, Document, Save | None] | None = None  # the folder's manifest, as last read
        self.progress: Progress = silent
        self._locks = {name: home.lock(f"{config.key}.{name}") for name in ("folder", "transfer", "media")}
        self._stored_stamps: Stamps = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @once
    def folder(self) -> Folder:
        self._stored_stamps = self.history.stamps()
        return Folder(self.root, self.kind, self._stored_stamps)

    @once
    def connection(self) -> Connection:
        if not self.config.remote:
            raise Invalid(f"{self.name} has no remote.", f"Run `qfsyncd link {self.ref} REMOTE`.")
        remote = open_remote(self.config.remote, self.settings, self.home)
        return Connection(remote, self.home.directory("tmp"), self.progress)

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Take them in this order: media, transfer, folder."""
        return system.locked(self._locks[name], wait=wait)

    def local(self) -> Local:
        return Local.of(self.history.note("local"))

    def link(self) -> Link:
        """A link that `config.toml` no longer names counts for nothing."""
        link = Link(**self.history.note("link") or {})
        return link if link.address == self.config.remote else Link(self.config.remote or "")

    def store(self, state: Local | Link) -> None:
        self.history.set_note("local" if isinstance(state, Local) else "link", as_note(state))

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.history.db.transaction(write=True):
            yield

    def saved(self, seq: int | None) -> Save | None:
        """A save that everything else depends on. If even that cannot be read, history starts afresh."""
        try:
            return None if seq is None else self.history.save(seq)
        except Damaged as error:
            if not self.history.db.path.exists():
                raise
            raise self.history.db.set_aside("the newest save fails its check") from error

    def load(self, path: str, blob: Blob) -> bytes:
        """Bytes from history, or from the folder if history's copy is damaged."""
        try:
            return self.history.read(blob)
        except Damaged as error:
            try:
                return self.folder.load(path, blob)
            except (Moved, OSError):
                raise Damaged(f"History's copy of {path} fails its check.", error.advice) from None

    def view(self, save: Save) -> View:
        return View(save.files, self.load)

    def view_at(self, seq: int) -> View:
        return View(self.history.lazy_files(seq), self.load)

    def new_entry(self, origin: Origin, **fields: Any) -> Entry:
        fields.setdefault("device", self.settings.device_name)
        return Entry(origin=origin, kept_at=system.now(), **fields)

    def store_stamps(self) -> None:
        """Keep the stat cache for the next process. It is only a cache, so a failure is no loss."""
        if "folder" in self.__dict__ and (stamps := self.folder.stamps) != self._stored_stamps:
            with suppress(QfError):
                self.history.update_stamps(self._stored_stamps, stamps)
                self._stored_stamps = stamps

    def rest(self) -> None:
        self.store_stamps()
        self.history.db.shrink()
        system.give_back_memory()

    def doze(self) -> None:
        """Nobody is playing, so let go of all that the next look can read again from this machine."""
        if self.parsed is None and "folder" not in self.__dict__:
            return
        with suppress(BlockingIOError), self.lock("transfer", wait=False), self.lock("folder", wait=False):
            self.store_stamps()
            self.parsed, self._stored_stamps = None, {}
            self.__dict__.pop("folder", None)
            if self.config.remote and self.connection.is_local:
                self.connection.manifest = None
            self.rest()

    def close(self) -> None:
        self.store_stamps()
        self.history.db.close()
        if "connection" in self.__dict__:
            self.connection.close()
