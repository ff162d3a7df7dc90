"""What a program can see of schema mend, as facts for surface.py to compare."""

import re
from collections.abc import Iterator

import psycopg

from harness import Database
from surface import Facts, Required

DOCUMENTED_SQLSTATE = re.compile(r"MN\d{3}|22023|42501")

ROUTINES = """
    select oid, proname, prokind = 'p', provolatile, proretset, format_type(prorettype, null)
    from pg_proc where pronamespace = 'mend'::regnamespace and proname !~ '^_'
"""
ARGUMENTS = """
    select a.name, format_type(a.type, null), coalesce(a.mode, 'i'),
        pg_get_function_arg_default(p.oid, a.n::integer)
    from pg_proc p,
        unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargnames, p.proargmodes::text[])
        with ordinality a (type, name, mode, n)
    where p.oid = %s order by a.n
"""
COLUMNS = """
    select attname || ' ' || format_type(atttypid, atttypmod) from pg_attribute
    where attrelid = (select typrelid from pg_type where oid = %s::regtype)
        and attnum > 0 and not attisdropped
    order by attnum
"""
RELATIONS = """
    select relname, relkind = 'c' from pg_class
    where relnamespace = 'mend'::regnamespace and relkind in ('c', 'v', 'r') and relname !~ '^_'
"""

# For each type, a value that names nothing in the database.
UNKNOWN = {"text": "nothing", "bigint": "0", "interval": "1 hour", "numeric": "1", "regclass": "stories"}
# The mistakes that those values do not make. They run where fill.sql has.
MISTAKES = [
    *(
        f"select mend.{call} from leases where name = 'begun'"
        for call in [
            "complete(task_id, -token)",
            "fail(task_id, -token, 'late')",
            "heartbeat(task_id, -token)",
            "begin_step(task_id, -token, 'car')",
            "checkpoint(task_id, -token, 'car')",
            "defer(task_id, -token, '1 hour')",
            "complete(task_id, token, to_jsonb(repeat('x', 1100000)))",
        ]
    ),
    "select mend.enqueue('invoices', key => 'open')",
    "select mend.enqueue('hooks', key => repeat('x', 1025))",
    "select mend.enqueue('exports')",
    "select mend.enqueue_many('hooks', array_fill('1'::jsonb, '{10001}'))",
    "select mend.claim('pages')",
    "select mend.start_run('hooks')",
    "select mend.drop_queue('hooks')",
    "select mend.cancel(task_id) from mend.tasks where key = 'resolved'",
    "select mend.create_queue(repeat('x', 201))",
    "select mend.set_policy('hooks', max_attempts => 0)",
    "select mend.set_policy('hooks', backoff => 'sideways')",
    "select mend.set_rule('hooks', 'broken', 'permanent', pattern => '(')",
    "select mend.attach('jobs', 'jobs', status_column => 'nothing')",
    "select mend.set_compensation('trips.undo', 'refund', 'trips')",
]
# One of each class.
ERRORS = ["connection refused", "timed out", "HTTP 429", "HTTP 401", "insufficient_quota", "HTTP 404", "oops"]


def facts(db: Database, released: Database) -> Facts:
    """Of `db`, a filled database, which is left as it was. The calls tried are those of `released`."""
    with released.connect() as conn:
        calls = list(_calls(conn))
    with db.connect() as owner, db.connect("acme_viewer") as viewer:
        found = dict([*_routines(owner), *_relations(owner), *_classes(owner)])
        for who, conn, statements in ("the owner", owner, calls + MISTAKES), ("a viewer", viewer, calls):
            found |= {f"{who}: {statement}": _outcome(conn, statement) for statement in statements}
    # Any other error is an accident, which a release is free to mend.
    return {name: fact for name, fact in found.items() if fact is not None}


def _columns(conn: psycopg.Connection, kind: str) -> list[str]:
    return [column for (column,) in conn.execute(COLUMNS, [kind])]


def _routines(conn: psycopg.Connection) -> Iterator[tuple[str, object]]:
    routines = conn.execute(ROUTINES).fetchall()
    for oid, name, is_procedure, volatility, is_set, result in routines:
        arguments = conn.execute(ARGUMENTS, [oid]).fetchall()
        inputs = [argument for argument in arguments if argument[2] not in "ot"]
        outputs = [f"{column} {kind}" for column, kind, mode, _ in arguments if mode in "otb"]
        # A second function of one name can make a call ambiguous.
        yield f"mend.{name}: overloads", sum(other[1] == name for other in routines) - 1
        yield f"mend.{name}: kind", "procedure" if is_procedure else "function"
        yield f"mend.{name}: result", ["setof " * is_set + result, *(outputs or _columns(conn, result))]
        yield f"mend.{name}: required", Required(argument for argument, *_, default in inputs if not default)
        for place, (argument, kind, _, default) in enumerate(inputs, 1):
            yield f"mend.{name}: argument {place}", f"{argument} {kind}"
            if default:
                yield f"mend.{name}: default of {argument}", default
        # An index needs an immutable function, and a GET through PostgREST a stable one.
        if volatility in "is":
            yield f"mend.{name}: stable", True
        if volatility == "i":
            yield f"mend.{name}: immutable", True


def _relations(conn: psycopg.Connection) -> Iterator[tuple[str, object]]:
    for name, is_type in conn.execute(RELATIONS).fetchall():
        columns = _columns(conn, f"mend.{name}")
        if is_type:
            yield f"type mend.{name}", columns
        else:
            yield from ((f"view mend.{name}: column {n}", column) for n, column in enumerate(columns, 1))


def _classes(conn: psycopg.Connection) -> Iterator[tuple[str, object]]:
    query = "select c, mend.get_policy('echo', class => c)::text from mend.classify(%s) c"
    for message in ERRORS:
        [(name, policy)] = conn.execute(query, [message])
        yield f"class of '{message}'", name
        yield f"class {name}: default policy", policy


def _calls(conn: psycopg.Connection) -> Iterator[str]:
    """Each function, with its required arguments null, and then naming nothing."""
    for oid, name, is_procedure, *_ in conn.execute(ROUTINES).fetchall():
        if is_procedure:
            continue
        arguments = conn.execute(ARGUMENTS, [oid]).fetchall()
        kinds = [kind for _, kind, mode, default in arguments if mode == "i" and not default]
        yield f"select mend.{name}({', '.join('null' for _ in kinds)})"
        values = [f"'{UNKNOWN[kind]}'" if kind in UNKNOWN else "null" for kind in kinds]
        yield f"select mend.{name}({', '.join(values)})"


def _outcome(conn: psycopg.Connection, statement: str) -> str | None:
    try:
        with conn.transaction(force_rollback=True):
            conn.execute(statement)
    except psycopg.Error as error:
        return error.sqlstate if DOCUMENTED_SQLSTATE.fullmatch(error.sqlstate or "") else None
    return "no error"
