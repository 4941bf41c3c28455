"""The stated limits. Each is refused by name, before the bytes are read."""

from qfsyncd.errors import Invalid

MAX_FILES = 50_000
MAX_FILE_BYTES = 64 << 20
MAX_MANIFEST_BYTES = 32 << 20


def check_count(files: int, where: object) -> None:
    if files > MAX_FILES:
        raise Invalid(
            f"{where} has more than the limit of {MAX_FILES:,} files.", "Move some out of the campaign."
        )


def check_file(size: int, where: object) -> None:
    if size > MAX_FILE_BYTES:
        raise Invalid(
            f"{where} is over the limit of 64 MiB for a canonical file.",
            "Move it out, or to a media folder such as images/assets/.",
        )


def check_manifest(size: int, where: object) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise Invalid(f"{where} is over the limit of 32 MiB for a manifest.", "Put a good copy in its place.")
