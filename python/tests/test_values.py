import collections
import dataclasses
import enum
import json
import random
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pydantic
import pytest

import sayso


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass(slots=True)
class Target:
    path: Path


class Mail(pydantic.BaseModel, extra="allow"):
    to: str = pydantic.Field(exclude=True)
    link: pydantic.HttpUrl = pydantic.HttpUrl("https://example.org/a")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (date(2026, 1, 31), "2026-01-31"),
        (datetime(2026, 1, 31, 9), "2026-01-31T09:00:00"),
        (b"rm \xc3\xa9 \xff", "rm é \\xff"),
        (Target(Path("a/b")), {"path": "a/b"}),
        (
            Mail(to="a@example.org", bcc="b@example.org"),
            {"to": "a@example.org", "link": "https://example.org/a", "bcc": "b@example.org"},
        ),
        (pydantic.RootModel[list[int]]([1]), [1]),
        ({Colour.RED: {2, 1}, 3: (Decimal("1.5"), UUID(int=0))}, {"red": [1, 2], "3": [1.5, str(UUID(int=0))]}),
        (collections.namedtuple("Pay", "amount")(5), {"amount": 5}),
        (Decimal("12345678901234567891"), "12345678901234567891"),
        (10**30, str(10**30)),
    ],
)
def test_a_value_is_read_by_its_content(value, expected):
    assert sayso.Call("tool", {"value": value}).arguments == {"value": expected}


def test_what_lies_inside_a_value_is_judged():
    gate = sayso.Gate(markdown="Never edit `vendor/`. Never send mail outside example.com.")
    assert gate.check("write_file", Target(Path("vendor/a.go"))).outcome == "block"
    assert gate.check("run_shell", {"command": b"touch vendor/a"}).outcome == "block"
    assert gate.check("send_email", {"mail": Mail(to="a@example.org")}).outcome == "block"


def vast(doubles):
    value = ["a" * 100]
    for _ in range(doubles):
        value = [value, value]
    return value


def endless():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (object, "in `value`: a value of type object cannot be judged"),
        (lambda: iter([1]), "cannot be judged"),
        (lambda: pydantic.TypeAdapter(collections.abc.Iterable[str]).validate_python(["a"]), "cannot be judged"),
        (lambda: float("nan"), "not a number"),
        (lambda: Decimal("Infinity"), "not a number"),
        (lambda: "\ud800", "surrogate"),
        (lambda: {1: 1, "1": 2}, "two keys"),
        (lambda: {(1, 2): 1}, "a key must be"),
        (endless, "holds itself"),
        (lambda: vast(60), "8 MiB"),
    ],
)
def test_a_value_that_cannot_be_represented_is_an_error(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sayso.Gate(model="none").check("tool", {"value": make()})


def test_any_json_comes_back_as_it_went_in():
    seed = random.Random(7)

    def value(depth):
        plain = [None, True, seed.randint(-(2**63), 2**64 - 1), seed.uniform(-1e9, 1e9), chr(seed.randint(0, 0xD7FF))]
        members = [value(depth - 1) for _ in range(seed.randint(0, 3) if depth else 0)]
        return seed.choice([*plain, members, {str(n): own for n, own in enumerate(members)}])

    for _ in range(500):
        arguments = {"value": value(3)}
        assert json.dumps(sayso.Call("tool", arguments).arguments) == json.dumps(arguments)


def test_a_secret_is_hidden_and_yet_told_from_another():
    one, again, other = (
        sayso.Call("a", {"key": pydantic.SecretStr(own)}).arguments for own in ["wombat", "wombat", "numbat"]
    )
    assert one == again != other and "wombat" not in str(one)
