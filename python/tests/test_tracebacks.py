"""A traceback reads as Python's own, whether or not its stack has been seen before."""

import json
from traceback import format_exception

import pytest

from pg_mend.report import describe


class Outer:
    class Nested(Exception):
        pass


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def throw(error):
    raise error


def while_handling(n, how):
    try:
        json.loads("x" * n)
    except ValueError as error:
        if how == "cause":
            raise KeyError(n) from error
        if how == "hidden":
            raise KeyError(n) from None
        throw(KeyError(n))


def in_a_circle(n):
    first, second = ValueError(n), KeyError(n)
    first.__cause__, second.__cause__ = second, first
    raise first


def with_a_note(n):
    error = ValueError(n)
    error.__notes__ = ["a note"]
    raise error


def recurse(n):
    return recurse(n - 1) if n else 1 / n


WAYS = {
    "plain": lambda n: throw(ValueError(f"order {n}\nsecond line")),
    "no message": lambda n: throw(Outer.Nested()),
    "two places in a line": lambda n: 1 / (n - 1) + 1 / (n - 2),
    "a cause": lambda n: while_handling(n, "cause"),
    "a context": lambda n: while_handling(n, "context"),
    "a hidden context": lambda n: while_handling(n, "hidden"),
    "a circle": in_a_circle,
    "a note": with_a_note,
    "recursion": lambda n: recurse(10 * n),
    "syntax": lambda n: compile("(" * n, "text", "eval"),
    "an attribute": lambda n: n.rael,
    "unprintable": lambda n: throw(Unprintable()),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_traceback_is_pythons_own(way):
    for n in 1, 2, 1:
        with pytest.raises(Exception) as raised:
            WAYS[way](n)
        assert describe(raised.value)["traceback"] == "".join(format_exception(raised.value))


def test_an_error_that_was_never_raised_has_only_its_last_line():
    assert describe(ValueError("oops"))["traceback"] == "ValueError: oops\n"
