"""The content of the values that JSON has no form for. The extension reads the rest itself."""

from __future__ import annotations

import dataclasses
import ipaddress
import math
import os
import re
import sys
from collections import deque
from collections.abc import Mapping, Set
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from uuid import UUID

Seconds = float | timedelta
_KEY = os.urandom(32)
_AS_TEXT = (UUID, timedelta, ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network, ipaddress.IPv6Network)


def plain(value: object) -> object:
    """One step toward JSON: what it returns may hold more such values."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode("utf-8", "backslashreplace")
    if isinstance(value, Decimal | Fraction):
        # As text where a float would lose digits.
        return float(value) if not math.isfinite(value) or type(value)(str(float(value))) == value else str(value)
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, _AS_TEXT):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, Set):
        # In a fixed order, so that an approval fits the same set again.
        return sorted(value, key=repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _of_pydantic(value)


def _of_pydantic(value: object) -> object:
    pydantic = sys.modules.get("pydantic")
    if pydantic and isinstance(value, pydantic.RootModel):
        return value.root
    if pydantic and isinstance(value, pydantic.BaseModel):
        # Not `model_dump`, which can leave out or rewrite a field that the tool will still read.
        return {**vars(value), **(value.model_extra or {})}
    if pydantic and isinstance(value, pydantic.SecretStr | pydantic.SecretBytes):
        import hmac

        # It stays secret, and an approval still fits no other.
        return f"{value} {hmac.digest(_KEY, repr(value.get_secret_value()).encode(), 'sha256').hex()[:16]}"
    if any(
        own.__name__ in ("_BaseUrl", "_BaseMultiHostUrl", "Url") and "pydantic" in own.__module__
        for own in type(value).__mro__
    ):
        return str(value)
    raise TypeError(f"a value of type {type(value).__qualname__} cannot be judged; pass its content instead")


def duration(length: Seconds) -> timedelta:
    return length if isinstance(length, timedelta) else timedelta(seconds=length)


def moment(when: datetime) -> datetime:
    """A time without a zone is local."""
    return when.astimezone(timezone.utc)


def parsed_time(text: str) -> datetime:
    whole, _, fraction = text.rstrip("Z").partition(".")
    return datetime.fromisoformat(f"{whole}.{fraction[:6]:0<6}+00:00")
