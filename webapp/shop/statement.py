"""The shop's SELECT and its database's address, as people paste them."""

import re

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

_KINDS = {"mysql": "mysql", "mariadb": "mysql", "postgres": "postgresql", "postgresql": "postgresql"}
_MYSQL_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "charset")
_QUOTED = {
    "mysql": r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""",
    "postgresql": r"""(?<!\w)[Ee]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$""",
    "sqlite": r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""",
}
_LINE_COMMENT = {"mysql": r"(?:--(?=\s|$)|#)", "postgresql": "--", "sqlite": "--"}


def read_address(text: str) -> URL:
    """Its driver's name is `mysql`, `postgresql` or `sqlite`. An error never repeats the text."""
    expected = "expected mysql://user:password@host/database, the same with postgresql://, or sqlite:///path"
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError(expected) from None
    kind = url.get_backend_name()
    if kind not in (*_KINDS, "sqlite") or url.database in (None, "", ":memory:"):
        raise ValueError(expected)
    refuse_split_password(url)
    url = url.set(drivername=_KINDS.get(kind, kind))
    if url.drivername == "mysql" and url.query.keys() - set(_MYSQL_OPTIONS):
        raise ValueError(f"the options for MySQL are {', '.join(_MYSQL_OPTIONS)}")
    return url


def refuse_split_password(url: URL) -> None:
    """Its rest would be looked up as a host, and shown in the error."""
    if url.password is not None and "@" in f"{url.host}{url.database}":
        raise ValueError("write @ in a password as %40")


def one_select(query: str, kind: str) -> str:
    """Without what follows its last word, so that it can stand in brackets."""
    pieces = rf"(?P<skip>\s+|{_LINE_COMMENT[kind]}[^\n]*|/\*.*?\*/)|{_QUOTED[kind]}|\w+|."
    words = [found for found in re.finditer(pieces, query, re.DOTALL) if not found["skip"]]
    while words and words[-1][0] in ";；":
        words.pop()
    if not words or words[0][0].lower() not in ("select", "with", "("):
        raise ValueError("the query must be a SELECT")
    if any(word[0] == ";" for word in words):
        raise ValueError("the query must be one SELECT, and this has several statements")
    return query[: words[-1].end()]
