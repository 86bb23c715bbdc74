"""Reading what providers send. Only what both databases can store, and a page can show, gets through."""

import re
import time
from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from webapp.clock import Instant, from_datetime
from webapp.providers.protocol import NoAnswer

LARGEST_AMOUNT = 10**15
LONGEST_IDENTIFIER = 255
_TOLERANCE_SECONDS = 300

Amount = Annotated[int, Field(ge=0, le=LARGEST_AMOUNT)]
Currency = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)]
Identifier = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=LONGEST_IDENTIFIER)]
Code = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.-]{0,80}$")]  # safe to show to staff
Moment = AwareDatetime


class Message(BaseModel):
    """Strict, so that true, 1.0 and "1" are not amounts. Fields that we don't name are ignored."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)


M = TypeVar("M", bound=Message)


def read(shape: type[M], content: bytes | str | dict[str, object]) -> M:
    """Parse JSON text, or check fields that are already parsed."""
    try:
        return (
            shape.model_validate(content) if isinstance(content, dict) else shape.model_validate_json(content)
        )
    except ValidationError as error:
        # Name the field but not its value: the message is shown to staff.
        field = ".".join(map(str, error.errors()[0]["loc"]))
        fault = f"has no usable {field}" if field else "is not a JSON object"
        raise NoAnswer(f"the provider's message {fault}") from None


def instant(moment: datetime | None) -> Instant | None:
    """None for the placeholders, such as year 1, that some systems write for "not known"."""
    return from_datetime(moment) if moment and 1970 < moment.year < 3000 else None


def is_fresh(timestamp: str) -> bool:
    """Whether a signed Unix time is near enough to ours that the message is no replay."""
    return (
        bool(re.fullmatch(r"[0-9]{1,12}", timestamp))
        and abs(time.time() - int(timestamp)) < _TOLERANCE_SECONDS
    )
