"""Where one user's qfsyncd keeps its files. Light to import, because `status` needs it."""

import os
from pathlib import Path

_SOCKET_PATH_BYTES = 103  # macOS; Linux allows 107


class Home:
    def __init__(self, config_dir: Path, state_dir: Path) -> None:
        self.config = config_dir / "config.toml"
        self.state = state_dir
        self.socket = state_dir / "qfsyncd.sock"

    @classmethod
    def at(cls, directory: Path) -> "Home":
        return cls(directory, directory)

    @classmethod
    def find(cls) -> "Home":
        if chosen := os.environ.get("QFSYNCD_HOME"):
            return cls.at(Path(chosen).expanduser().absolute())
        import platformdirs

        return cls(platformdirs.user_config_path("qfsyncd"), platformdirs.user_state_path("qfsyncd"))

    def directory(self, name: str) -> Path:
        """A private folder in the state directory, made on first use."""
        self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.state / name).mkdir(mode=0o700, exist_ok=True)
        return self.state / name

    def lock(self, name: str) -> Path:
        return self.directory("locks") / f"{name}.lock"

    def socket_address(self) -> str:
        """The socket's path, by way of a short link when it is too long for a socket address."""
        if len(os.fsencode(self.socket)) <= _SOCKET_PATH_BYTES:
            return str(self.socket)
        import hashlib

        links = Path(f"/tmp/qfsyncd-{os.getuid()}")
        links.mkdir(mode=0o700, exist_ok=True)
        found = links.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise PermissionError(13, "Not a private folder", str(links))
        link = links / hashlib.sha256(os.fsencode(self.state)).hexdigest()[:16]
        if not link.is_symlink():
            link.symlink_to(self.state)
        return str(link / self.socket.name)
