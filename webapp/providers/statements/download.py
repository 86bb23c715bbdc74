"""Copying a statement from the address that its provider gave. Redirects are not followed."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from webapp.http_client import Dial
from webapp.providers.protocol import NoAnswer
from webapp.tls import cause_of

PIECE = 64 * 1024
LONGEST_SILENCE_SECONDS = 30


def pieces(url: str, headers: Mapping[str, str], dial: Dial) -> Iterator[bytes]:
    """No message repeats the address, whose query is a credential."""
    parts = urlsplit(url)
    host, secure = parts.hostname or "", parts.scheme == "https"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    own = {"Host": parts.netloc.rpartition("@")[2], "User-Agent": "Orderwatch"}
    try:
        with closing(HTTPConnection(host, parts.port or (443 if secure else 80))) as connection:
            connection.sock = line = dial((host, connection.port))
            line.settimeout(LONGEST_SILENCE_SECONDS)
            if secure:
                connection.sock = ssl.create_default_context().wrap_socket(line, server_hostname=host)
            connection.request("GET", target, headers={**headers, **own})
            with connection.getresponse() as reply:
                if reply.status != 200:
                    raise NoAnswer(f"the download was answered with HTTP {reply.status}")
                while piece := reply.read1(PIECE):
                    yield piece
                if reply.length:
                    raise NoAnswer("the download was cut short")
    except OSError as error:
        raise NoAnswer(f"the download failed: {cause_of(error)}") from None
    except HTTPException:
        raise NoAnswer("the download was cut short, or is not HTTP") from None
