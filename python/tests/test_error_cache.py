"""The error cache answers for a message from another that differs only by its ids. No answer may change."""

import json
import random
import re
import uuid
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
# The words before an id that bear on whether it is a code, a name, a port or a secret.
LEADS = [
    *(" ", "/", ":", "=", "#", "-", "(", " '", " HTTP ", " -> ", " ORA-", " db:", " column ", " KeyError: '"),
    *(" code ", " code=/", " status /", " Error ", " exited with ", " token: ", " key=", " password is "),
    *(" A3-", " sk-", " sk_live_a/", " v1.0-", " 1//0/", " %22", " /api/webhooks/"),
]
TAILS = [
    "",
    "",
    " ",
    " ",
    ": ",
    ", 'timed out')",
    "' ",
    "/abcdef ",
    "-us1 ",
    "-ABC ",
    ":AAbcdefghijklm ",
    " error ",
]
CODES = ["12", "404", "503", "1205", "2006", "40001", "23505", "00060", "503503", "8080", "44300"]

ANSWERS = """
    select
        (c.class, c.rule, u.message, coalesce(c.fingerprint, f))::text,
        (coalesce(r.class, 'unknown'), r.rule, mend._mask(u.message), f)::text, c.fingerprint is not null
    from unnest(%s::text[]) u (message), mend._cached_error(u.message, null, null, null, null) c,
        mend._builtin_rule(u.message, null, null, null) r, mend.fingerprint(u.message) f
    where c.class is not null
"""


def real_messages():
    """The errors that real programs raised, and those that the tests of rules and masking quote."""
    recorded = (TESTS / "traces" / "recorded.jsonl").read_text(encoding="utf-8").splitlines()
    found = {text for line in recorded for text in json.loads(line).values() if isinstance(text, str)}
    for path in (TESTS.parents[1] / "tests_pgtap" / "errors").glob("*.sql"):
        quoted = re.findall(r"'((?:[^'\n]|'')+)'", path.read_text(encoding="utf-8"))
        found |= {text.replace("''", "'") for text in quoted}
    return sorted(text for text in found if 15 < len(text) < 1500 and " " in text)


def number(rng):
    length = rng.choice([2, 3, 4, 4, 4, 5, 5, 5, 6, 6, 8, 12, 19, 40])
    return rng.choice(CODES) if rng.random() < 0.2 else "".join(rng.choices("0123456789", k=length))


def hexadecimal(rng):
    digits = "".join(rng.choices(rng.choice(["0123456789abcdef", "0123456789", "abcdef0", "abcdef"]), k=64))
    return rng.choice([str(uuid.UUID(digits[:32])), digits[: rng.choice([24, 32, 40, 64])]])


def alike(rng, message):
    """Eight messages that have ids in the same places: in place of a number, or before a word."""
    places = [m.span() for m in re.finditer(r"\b\d+\b|(?<= )|$", message)]
    slots = [
        (start, end, rng.choice([number, number, hexadecimal]), rng.choice(LEADS), rng.choice(TAILS))
        for start, end in sorted(rng.sample(places, min(len(places), rng.choice([1, 1, 2]))), reverse=True)
    ]
    for _ in range(8):
        text = message
        for start, end, make, lead, tail in slots:
            text = text[:start] + (make(rng) if start < end else lead + make(rng) + tail) + text[end:]
        yield text


def compare(conn, rng, messages):
    """Returns how many answers came from the cache, and how many of those had a fingerprint."""
    # Only some misses are cached. After this seed, the next one is.
    (seed,) = conn.execute(
        "select n / 1000.0 from generate_series(1, 1000) n"
        " where (select random() from setseed(n / 1000.0)) < 1 / 32.0 limit 1"
    ).fetchone()
    hits = fingerprints = 0
    for message in messages:
        first, *others = alike(rng, message)
        conn.execute("select mend._cached_error(%s, null, null, null, null) from setseed(%s)", [first, seed])
        for cached, uncached, has_fingerprint in conn.execute(ANSWERS, [others]):
            assert cached == uncached, f"cached from {first!r}"
            hits += 1
            fingerprints += has_fingerprint
    return hits, fingerprints


@pytest.mark.parametrize(("seed", "cases"), [(1, 1500), pytest.param(2, 30_000, marks=pytest.mark.slow)])
def test_a_cached_class_mask_and_fingerprint_equal_the_uncached_ones(db, seed, cases):
    rng = random.Random(seed)
    with db.connect() as conn:
        hits, fingerprints = compare(conn, rng, rng.choices(real_messages(), k=cases))
    assert hits > cases
    assert fingerprints > cases / 2


@pytest.mark.parametrize("not_a_number", ["012345", "f" * 31 + "0"])
def test_no_fingerprint_is_shared_where_an_id_decides_whether_a_message_is_json(db, not_a_number):
    message = f'{{"type": "about:blank", "title": "Rate limit exceeded", "status": {not_a_number}}}'
    with db.connect() as conn:
        shared = conn.execute("select mend._shared_fingerprint(%s, null, null, null)", [message])
        assert shared.fetchone() == (None,)


def test_the_poller_saves_each_failure_its_own_fingerprint(db):
    rng = random.Random(3)
    messages = [text for message in rng.choices(real_messages(), k=100) for text in alike(rng, message)]
    messages += [f"{words} {n}" for words in ("exit code", "no order") for n in range(999_990, 1_000_010)]
    messages += [f"{words} {n}" for words in ("exit code", "no order") for n in range(9_990, 10_010)]
    with db.connect() as conn:
        conn.execute("select mend.create_queue('q')")
        conn.execute(
            "select mend.report_failure('q', n::text, m) from unnest(%s::text[]) with ordinality u (m, n)",
            [messages],
        )
        conn.execute("update mend._failure set fingerprint = null")
        conn.execute("select mend.poll(time_limit => '1 minute')")
        right = "select count(*) from mend._failure where fingerprint = mend.fingerprint(message)"
        assert conn.execute(right).fetchone() == (len(messages),)
