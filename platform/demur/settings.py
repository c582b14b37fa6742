"""Settings, each read from the environment variable DEMUR_<NAME>."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from demur.errors import InputError
from demur.home import default_home


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DEMUR_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=default_home)
    database_url: str | None = None
    pg_bin: Path | None = None
    public_url: str | None = Field(default=None, pattern=r"^https?://[^/\s]+/?$")
    threads: PositiveInt | None = None
    lease_seconds: PositiveFloat = 30
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    max_attempts: PositiveInt = 5

    max_file_bytes: PositiveInt = 10**9
    max_batch_bytes: PositiveInt = 100_000_000
    max_body_bytes: PositiveInt = 2_000_000
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    max_classes: PositiveInt = 1_000
    max_cases: PositiveInt = 10_000
    max_labels: PositiveInt = 100_000
    max_subsets: PositiveInt = 2**32
    max_sweep_runs: PositiveInt = 1_000
    max_failed_sign_ins: PositiveInt = 10

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"DEMUR_{str(e['loc'][0]).upper()}: {e['msg']}." for e in error.errors())
        raise InputError(" ".join(faults)) from None
