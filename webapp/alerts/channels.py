"""Where alerts go: any service that Apprise knows. Its URLs hold tokens, so none is ever logged."""

import hashlib
import logging
import re
from typing import TYPE_CHECKING, NamedTuple

import gevent

if TYPE_CHECKING:
    from apprise import Apprise

TIMEOUT_SECONDS = 30


class Message(NamedTuple):
    title: str
    body: str
    is_good_news: bool = False
    page: str = "/"  # of the console, for its link


class Channel:
    def __init__(self, url: str) -> None:
        """Raises ValueError if Apprise cannot use the URL."""
        self.id = hashlib.sha256(url.encode()).hexdigest()[:32]
        self.scheme = url.partition("://")[0]
        self._apprise = _open(url)

    def send(self, message: Message) -> str | None:
        """Returns why it could not be sent, or None if it was."""
        # On a thread, since a plug-in may load certificates or run a program.
        failure: str | None = gevent.get_hub().threadpool.apply(self._notify, (message,))
        return failure

    def _notify(self, message: Message) -> str | None:
        kind = "success" if message.is_good_news else "warning"
        with (
            gevent.Timeout(TIMEOUT_SECONDS, False),
            self._apprise.notify(message.body, message.title, kind, body_format="text") as result,
        ):
            return None if result else _cause(" ".join(entry.message for entry in result.logs()))
        return f"no answer in {TIMEOUT_SECONDS} s"


def _cause(logged: str) -> str:
    """In our own words, since Apprise's can quote a token."""
    if status := re.search(r"(?:error|status)[= ]([1-5]\d\d)\b", logged, re.IGNORECASE):
        return f"it answered HTTP {status[1]}"
    if re.search(r"connection error|socket|timed out", logged, re.IGNORECASE):
        return "the connection failed or timed out, or its TLS certificate is refused"
    return "the service did not take it; `apprise -vv` with its URL shows why"


def read_urls(given: object) -> tuple[str, ...]:
    """From a list, or from text with spaces or commas between them. A URL may hold commas of its own."""
    text = " ".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    pieces = re.split(r"\s+|[,;，](?=[a-z][a-z0-9+]*://)", text, flags=re.IGNORECASE)
    urls = tuple(dict.fromkeys(filter(None, (piece.strip(",;，\"'") for piece in pieces))))
    for position, url in enumerate(urls, 1):
        try:
            Channel(url)
        except ValueError:
            raise ValueError(f"URL {position} of {len(urls)} is not one that Apprise can use") from None
    return urls


def _open(url: str) -> "Apprise":
    # Imported here because it takes most of a second, and many installations have no alerts.
    from apprise import Apprise, AppriseAsset

    for logger in map(logging.getLogger, ("apprise", "urllib3")):  # their warnings can quote a URL's token
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    # With no time limit of its own, it sends on the calling thread.
    asset = AppriseAsset(app_id="Orderwatch", app_desc="Orderwatch", async_mode=False, service_timeout=0)
    apprise = Apprise(asset=asset)
    if (service := Apprise.instantiate(url, asset)) is None:
        raise ValueError("not a URL that Apprise can use")
    apprise.add(service)
    return apprise
