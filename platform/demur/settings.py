"""Settings, each read from the environment variable DEMUR_<NAME>."""

import json
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from demur.errors import InputError
from demur.home import default_home


class Grant(BaseModel, extra="forbid", frozen=True):
    """What one of the provider's groups gives the people in it."""

    role: Literal["member", "reviewer", "auditor", "administrator"]
    teams: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _shaped(cls, grant: object) -> object:
        if not isinstance(grant, dict) or isinstance(grant.get("teams"), str):
            raise ValueError('write it as {"role": "member", "teams": ["Default"]}')
        return grant

    @model_validator(mode="after")
    def _has_a_team(self) -> Self:
        if self.role in ("member", "reviewer") and not self.teams:
            raise ValueError(f"a {self.role} needs at least one team")
        return self


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DEMUR_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=default_home)
    database_url: str | None = None
    pg_bin: Path | None = None
    public_url: str | None = None
    threads: PositiveInt | None = None
    lease_seconds: PositiveFloat = 30
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    max_attempts: PositiveInt = 5

    passwords: bool = True
    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_groups: Annotated[dict[str, Grant], NoDecode] = {}
    oidc_groups_claim: str = "groups"
    oidc_scopes: str = "openid email profile"
    oidc_name: str = "single sign-on"
    oidc_session_hours: PositiveFloat = 12
    oidc_trust_mail: bool = False

    signing_keys: Path | None = None
    heads_file: Path | None = None
    heads_destination: str | None = None
    heads_schedule: str = "0 * * * *"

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

    @field_validator("home", "signing_keys", "heads_file")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path.expanduser().absolute() if path else None

    @field_validator("public_url")
    @classmethod
    def _origin(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^/\s]+/?", url):
            raise ValueError(
                "it must be an address with no path, such as https://demur.example.org"
            )
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _encrypted(cls, issuer: str | None) -> str | None:
        if issuer is None:
            return None
        url = urlsplit(issuer)
        is_local = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1", "::1")
        if not (url.hostname and (url.scheme == "https" or is_local)):
            raise ValueError("it must be an https address, or an http address on loopback")
        if url.username or url.query or url.fragment or "/.well-known/" in url.path:
            raise ValueError("give the issuer alone, with no user, query or /.well-known/ part")
        return issuer.rstrip("/")

    @field_validator("oidc_groups", mode="before")
    @classmethod
    def _from_json(cls, groups: object) -> object:
        try:
            return json.loads(groups) if isinstance(groups, str) else groups
        except ValueError:
            example = '{"analysts": {"role": "member", "teams": ["Default"]}}'
            raise ValueError(f"it must be JSON, such as {example}") from None

    @field_validator("heads_schedule")
    @classmethod
    def _cron(cls, schedule: str) -> str:
        if schedule != cls.model_fields["heads_schedule"].default:  # Spare each command the import.
            from croniter import croniter

            try:
                croniter(schedule).get_next()
            except ValueError:
                raise ValueError("it must be a cron schedule, such as 0 * * * *") from None
        return schedule

    @model_validator(mode="after")
    def _whole_provider(self) -> Self:
        needed = self.oidc_issuer, self.oidc_client_id, self.oidc_groups
        if any(needed) and not all(needed):
            raise ValueError(
                "Single sign-on needs all of DEMUR_OIDC_ISSUER, DEMUR_OIDC_CLIENT_ID and "
                "DEMUR_OIDC_GROUPS"
            )
        return self


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (_fault(each["loc"], each["msg"]) for each in error.errors())
        raise InputError(" ".join(faults)) from None


def misspelt_settings() -> list[str]:
    """A sentence for each variable that is no setting, but looks like one."""
    known = [name.upper() for name in Settings.model_fields]
    given = (name.upper().partition("DEMUR_") for name in sorted(os.environ))
    return [
        f"DEMUR_{name} is not a setting, and has no effect. Did you mean DEMUR_{like}?"
        for before, _, name in given
        if not before and name not in known
        for like in get_close_matches(name, known, n=1, cutoff=0.8)
    ]


def _fault(place: tuple[int | str, ...], message: str) -> str:
    names = [f"DEMUR_{str(place[0]).upper()}", *map(str, place[1:])] if place else []
    return ": ".join([*names, message.removeprefix("Value error, ")]) + "."
