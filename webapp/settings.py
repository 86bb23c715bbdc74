"""Settings: ORDERWATCH_* variables, which win, over the same keys in ./orderwatch.toml."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from webapp.access.single_sign_on import OidcSettings
from webapp.alerts.channels import read_urls
from webapp.alerts.wording import Language, read_language
from webapp.providers.accounts import AccountSettings
from webapp.providers.settings import Pool, pool_for
from webapp.redis.address import parse_address
from webapp.shop.statement import one_select, read_address, refuse_split_password

PREFIX = "ORDERWATCH_"
FILE = Path("orderwatch.toml")

AccountName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]


class BadSettings(Exception):
    pass


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, str_strip_whitespace=True, frozen=True
    )


class ShopSettings(_Section):
    rate: float = Field(200, gt=0, le=1_000_000)  # questions a second
    pool: Pool | None = None  # at once
    database_url: str | None = Field(None, repr=False)
    query: str | None = None
    timezone: str | None = None
    timeout_seconds: float = Field(1800, gt=0, le=90 * 86_400)
    look_back_days: float = Field(3, ge=0, le=3650)

    @field_validator("database_url")
    @classmethod
    def _check_address(cls, text: str) -> str:
        read_address(text)
        return text

    @field_validator("timezone")
    @classmethod
    def _find_zone(cls, name: str) -> str:
        if found := next((zone for zone in available_timezones() if zone.lower() == name.lower()), None):
            return found
        raise ValueError("expected the name of a time zone, such as Asia/Shanghai or UTC")

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if self.database_url and self.query:
            one_select(self.query, read_address(self.database_url).drivername)
        elif self.database_url or self.query:
            raise ValueError("following a table needs both database_url and query")
        return self

    def calls_at_once(self, most_by_default: int) -> int:
        """Fewer than a provider gets, since buyers need the shop too."""
        return self.pool or pool_for(self.rate, 0.08, most_by_default)


class Settings(_Section):
    data_dir: Path = Path("data")
    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    redis_prefix: str = Field("orderwatch", pattern=r"^[A-Za-z0-9_.:-]{1,64}$")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    erase_after_days: float | None = Field(None, gt=0, le=10_000)
    delete_after_days: float | None = Field(None, gt=0, le=10_000)
    oidc: OidcSettings | None = None
    public_url: str | None = None
    alert_urls: Annotated[tuple[str, ...], BeforeValidator(read_urls)] = Field((), repr=False)
    alert_language: Annotated[Language, BeforeValidator(read_language)] = "en"
    providers: dict[AccountName, AccountSettings] = {}
    shop: ShopSettings = ShopSettings()
    watch_only: bool = False

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_any_case(cls, level: object) -> str:
        return str(level).strip().lower()

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _read_networks(cls, given: object) -> list[IPv4Network | IPv6Network]:
        listed = " ".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        return [ip_network(each, strict=False) for each in re.findall(r"[^\s,，;\[\]\"']+", listed)]

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, text: str) -> str:
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", text := text.strip(), re.IGNORECASE):
            raise ValueError("expected the console's address, such as https://orderwatch.example.com")
        return text.rstrip("/")

    @field_validator("data_dir")
    @classmethod
    def _expand_home(cls, folder: Path) -> Path:
        try:
            return folder.expanduser()
        except RuntimeError:
            raise ValueError(f"{folder.parts[0]} is nobody's home folder") from None

    @field_validator("database_url")
    @classmethod
    def _check_database(cls, text: str) -> str:
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = None
        if url and url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            refuse_split_password(url)
            return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)
        if url and url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return text
        raise ValueError("expected postgresql://user:password@host/database or sqlite:///path/to/file")

    @field_validator("redis_url")
    @classmethod
    def _check_redis(cls, text: str) -> str:
        parse_address(text)
        return text

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir.resolve() / 'orderwatch.db'}"


def load_settings(environ: Mapping[str, str] = os.environ, file: Path = FILE) -> Settings:
    values = _file_values(file)
    for name, value in environ.items():
        if name.startswith(PREFIX) and not _is_service_link(name, environ) and (meant := _unquoted(value)):
            *parents, last = name.removeprefix(PREFIX).lower().split("__")
            _table(values, parents, name)[last] = meant
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise BadSettings("\n".join(_explain(fault) for fault in error.errors())) from None


def _file_values(file: Path) -> dict[str, Any]:
    """A key may be spelled as its variable is: `PROVIDERS__SHOP__URL` is `providers.shop.url`."""
    values: dict[str, Any] = {}
    for key, given in _read_file(file).items():
        for (*parents, last), value in _leaves(key.lower().split("__"), given):
            table = _table(values, parents, str(file))
            if last in table:
                raise BadSettings(f"{file}: {'.'.join([*parents, last])} is set twice")
            table[last] = value
    return values


def _leaves(path: list[str], value: object) -> Iterator[tuple[list[str], object]]:
    if isinstance(value, dict) and value and len(path) < 3:  # providers.account.key is the deepest
        for key, inner in value.items():
            yield from _leaves([*path, key.lower()], inner)
    elif not _is_blank(value):
        yield path, value


def _is_blank(value: object) -> bool:
    """A key left empty in the file is unset, as an empty variable is."""
    return isinstance(value, str) and not value.strip()


def _is_service_link(name: str, environ: Mapping[str, str]) -> bool:
    """Kubernetes adds X_SERVICE_HOST, X_PORT and more for each Service, and one is often named after us."""
    found = re.fullmatch(r"(\w+?)_(?:SERVICE_HOST|SERVICE_PORT\w*|PORT(?:_\d+_\w+)?)", name)
    return found is not None and f"{found[1]}_SERVICE_HOST" in environ


def _unquoted(value: str) -> str:
    """`docker run --env-file` passes on the quotes that a shell would drop."""
    value = value.strip()
    return value[1:-1].strip() if len(value) > 1 and value[0] == value[-1] in "\"'" else value


def _read_file(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except UnicodeError:
        raise BadSettings(f"{file}: save it as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise BadSettings(f"{file}: {error}") from None


def _table(values: dict[str, Any], path: Sequence[str], source: str) -> dict[str, Any]:
    for key in path:
        values = values.setdefault(key, {})
        if not isinstance(values, dict):
            raise BadSettings(f"{source}: {key} is already set to a single value")
    return values


def _explain(fault: Mapping[str, Any]) -> str:
    path = [str(part) for part in fault["loc"] if part != "[key]"]
    if path[0] == "providers":
        del path[2:3]  # pydantic names the account's kind here
    cause = (
        "no such setting"
        if fault["type"] == "extra_forbidden"
        else fault["msg"].removeprefix("Value error, ")
    )
    return f"{PREFIX}{'__'.join(path).upper()} ({'.'.join(path)} in {FILE}): {cause}"
