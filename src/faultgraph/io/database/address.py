"""Where a database is, and connecting to it so that no message holds its password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

from faultgraph.data.names import tidy
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.extras import require

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

PASSWORD_VARIABLE = "FAULTGRAPH_DB_PASSWORD"

_SQLITE = ".sqlite", ".sqlite3", ".db"
# A password may hold any sign as it is typed, so it ends at the last @.
_URL = re.compile(
    r"(?s)(?P<scheme>\w[\w+]+)://(?:(?P<user>[^:/?]*)(?::(?!\d+/\w*\?)(?P<password>.*))?@)?"
    r"(?P<place>[^?#]*)(?P<settings>\?.*?)?(?:#(?P<table>[^#;&=]*))?"
)
_SECRET = re.compile(r"(?i)(?:password|pwd|secret|token)=([^&;]+)")
# Or a server that has gone would hold up a daily job for hours.
_POSTGRES_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10"}


@dataclass(frozen=True)
class Database:
    scheme: str
    place: str  # the host and the database's name, or a file
    table: str | None = None
    user: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    settings: str = field(default="", repr=False)  # the URL's part from ?, which may hold a password too

    @classmethod
    def at(cls, given: Any) -> Self | None:
        """From `postgresql://user@host/db#table` or `plant.sqlite#table`. None for anything else."""
        text = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
        file, _, table = text.partition("#")
        if "://" not in text or text.startswith("sqlite:///"):
            named = text.startswith("sqlite:///") or (
                file.lower().endswith(_SQLITE) and not Path(file).is_dir()
            )
            return cls("sqlite", f"/{file.removeprefix('sqlite:///')}", table or None) if named else None
        if not (url := _URL.fullmatch(text)):
            raise InputError("A database's URL has the form postgresql://user@host:5432/name.")
        user, password = (url[part] and unquote(url[part]) for part in ("user", "password"))
        return cls(url["scheme"], url["place"], url["table"] or None, user, password, url["settings"] or "")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}" + (f"#{self.table}" if self.table else "")

    @property
    def is_postgres(self) -> bool:
        return self.scheme in ("postgres", "postgresql", "postgresql+psycopg")

    def require_drivers(self) -> None:
        require("sql", "sqlalchemy", *["psycopg"] * self.is_postgres)

    def url(self) -> "URL":
        from sqlalchemy import URL, make_url

        if self.scheme == "sqlite":
            return URL.create("sqlite", database=str(Path(self.place[1:]).expanduser()))
        url = make_url(f"{self.scheme}://{self.place}").update_query_string(self.settings[1:])
        password = self.password or (None if "password" in url.query else os.environ.get(PASSWORD_VARIABLE))
        url = url.set(username=self.user, password=password)
        if self.is_postgres:
            url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_PATIENCE, **url.query})
        return url

    @contextmanager
    def connect(self, writing: bool = False) -> Iterator["Connection"]:
        """One transaction. Unless it is for `writing`, it changes nothing."""
        self.require_drivers()
        from sqlalchemy import NullPool, create_engine

        with self.errors_told("written" if writing else "read"):
            url = self.url()
            if self.scheme == "sqlite" and not writing and not Path(url.database or "").is_file():
                raise InputError(f"{url.database} does not exist.")
            with create_engine(url, poolclass=NullPool).connect() as connection:
                if self.scheme == "sqlite":  # whose driver would leave CREATE TABLE outside the transaction
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "PRAGMA query_only = ON")
                elif self.is_postgres and not writing:
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                yield connection
                if writing:
                    connection.commit()

    @contextmanager
    def errors_told(self, done: str) -> Iterator[None]:
        try:
            yield
            return
        except FaultgraphError:
            raise
        except ImportError as error:
            cause = f"its driver, {error.name}, is not installed"
        except Exception as error:  # each driver has errors of its own
            if type(error).__name__ == "NoSuchModuleError":  # such a URL may hold a secret in any part
                raise InputError(f"{self.scheme}:// is no database that SQLAlchemy knows.") from None
            cause = str(getattr(error, "orig", None) or error)
        secrets = self.password, os.environ.get(PASSWORD_VARIABLE), *_SECRET.findall(unquote(self.settings))
        for secret in filter(None, secrets):
            cause = cause.replace(secret, "***")
        hint = f" Give the password in {PASSWORD_VARIABLE}." * ("password" in cause)
        # Raised out here, so that no traceback shows the driver's own error.
        raise InputError(f"{self} cannot be {done}: {tidy(cause)[:400].rstrip('.')}.{hint}") from None
