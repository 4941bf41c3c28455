"""`config.toml`: the settings, and the list of campaigns with their links."""

import difflib
import hashlib
import os
import re
import socket
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from qfsyncd import system
from qfsyncd.errors import Invalid, TooNew
from qfsyncd.home import Home

if TYPE_CHECKING:
    from tomlkit.items import AoT

FORMAT = 1
Seconds = Annotated[float, Field(ge=0, le=366 * 86400)]
Interval = Annotated[float, Field(gt=0, le=366 * 86400)]


class CampaignConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(min_length=1)
    path: Path
    kind: str = "questforge"
    id: str = Field(default="", pattern=r"^[A-Za-z0-9_-]*$")
    remote: str | None = None
    auto_pull: bool = False
    follow: bool = False
    paused: bool = False
    note_remote: bool = True  # whether a push records the remote in the folder's `storage.cloud`

    @field_validator("path")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        path = Path(os.path.expanduser(path))
        if not path.is_absolute() or "\0" in str(path):
            raise ValueError("must be an absolute path")
        return path

    @property
    def key(self) -> str:
        """Names the history file and the locks."""
        return self.id or hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]


class Settings(BaseSettings):
    """Each setting is explained in `config.example.toml`."""

    model_config = SettingsConfigDict(
        env_prefix="QFSYNCD_", env_ignore_empty=True, extra="forbid", frozen=True
    )

    quiet_seconds: Seconds = 2
    max_delay_seconds: Seconds = 30
    turn_seconds: Seconds = 120
    rescan_seconds: Interval = 60
    poll_seconds: Interval = 60
    retry_max_seconds: Interval = 60
    not_whole_seconds: Seconds = 600
    keep_days: float = Field(default=30, ge=0, le=1e6)
    keep_saves: int = Field(default=500, ge=0)
    compact_hours: float = Field(default=24, gt=0, le=366 * 24)
    device_name: str = Field(default_factory=socket.gethostname)
    notifications: bool = True
    unpushed_seconds: Seconds = 3600
    on_event: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    request_seconds: Interval = 60
    token_command: str = ""
    drive_api_url: str = ""
    rclone_command: str = "rclone"

    @field_validator("log_level", mode="before")
    @classmethod
    def _lower(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # the file's values arrive as arguments, below the environment


class Config(BaseModel):
    settings: Settings
    campaigns: list[CampaignConfig]


def load(home: Home) -> Config:
    return _parse(_read(home.config), home.config)


@contextmanager
def editing(home: Home) -> Iterator[tuple[Config, "AoT"]]:
    """The present config and its `[[campaigns]]` tables to change. Comments and settings are kept."""
    import tomlkit

    with system.locked(home.lock("config")):
        text = _read(home.config)
        present = _parse(text, home.config)
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        spellings = {spelled(key): key for key in document}
        if "version" not in spellings:
            document["version"] = FORMAT
        key = spellings.get("campaigns", "campaigns")
        tables = document.get(key)
        if not isinstance(tables, tomlkit.items.AoT):
            tables = tomlkit.aot()
            for inline in document.pop(key, []):
                tables.append(inline.unwrap())
            document[key] = tables
        yield present, tables
        edited = tomlkit.dumps(document)
        _parse(edited, home.config)
        if edited != text:
            home.config.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Through a link, so that a config kept with the user's dotfiles stays there.
            system.write_durably(home.config.resolve(), edited.encode())


def _read(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.", "Make it a readable file.") from None


def _parse(text: str, path: Path) -> Config:
    try:
        values = _lower_keys(tomllib.loads(text), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Invalid(f"{path} is not valid TOML: {error}.", "Correct that line.") from None
    version = values.pop("version", FORMAT)
    if str(version).strip() not in (f"{FORMAT}", f"{FORMAT}.0"):
        if re.fullmatch(r"[1-9][0-9]{0,8}", str(version)):
            raise TooNew(str(path), version, FORMAT)
        raise Invalid(f"{path}: `version` is not a format number.", f"Set it to {FORMAT}.")
    tables = values.pop("campaigns", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise Invalid(f"{path}: `campaigns` is not a list of tables.", "Start each with [[campaigns]].")
    tables = [_lower_keys(table, path) for table in tables]
    _refuse_unknown(values, Settings, path)
    for table in tables:
        _refuse_unknown(table, CampaignConfig, path)
    try:
        campaigns = [CampaignConfig(**table) for table in tables]
        config = Config(settings=Settings(**values), campaigns=campaigns)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        variable = f"QFSYNCD_{key.upper()}"
        source = variable if os.environ.get(variable) else path
        raise Invalid(f"{source}: `{key}` is wrong: {first['msg']}.", "Correct its value.") from None
    except SettingsError as error:
        raise Invalid(f"A QFSYNCD_ variable is wrong: {error}.", "Correct or unset it.") from None
    for field in ("name", "path", "key"):
        seen = [getattr(campaign, field) for campaign in campaigns]
        if len(set(seen)) < len(seen):
            twice = next(value for value in seen if seen.count(value) > 1)
            raise Invalid(f"{path} lists the campaign {twice} twice.", "Remove one of the two tables.")
    return config


def spelled(key: str) -> str:
    """A key as we spell it: `Quiet-Seconds` is `quiet_seconds`."""
    return re.sub("[- ]", "_", key.lower())


def _lower_keys(table: dict[str, Any], path: Path) -> dict[str, Any]:
    lowered = {spelled(key): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise Invalid(f"{path} has one setting twice, in different spellings.", "Keep one of them.")
    return lowered


def _refuse_unknown(table: dict[str, Any], model: type[BaseModel], path: Path) -> None:
    for key in table.keys() - model.model_fields.keys():
        if key in Settings.model_fields:
            raise Invalid(f"{path}: `{key}` is inside a [[campaigns]] table.", "Move it above the first one.")
        near = difflib.get_close_matches(key, list(model.model_fields), 1)
        advice = f"Did you mean `{near[0]}`?" if near else "Remove it; config.example.toml lists them all."
        raise Invalid(f"{path}: there is no setting `{key}`.", advice)
