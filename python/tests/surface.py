"""Lists all that a user's program can rely on, as the text of public_surface.txt."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

import pg_mend
import pg_mend.testing
from harness import Database
from installations import fill, rows, value
from pg_mend.cli import app
from programs import environment, http_server

LISTING = Path(__file__).with_name("public_surface.txt")
HEADER = """\
# The public surface of pg_mend. `make docs` writes this file, and test_public_surface.py compares it.
# A line that is changed or removed may break a user's program, so accept such a diff only on purpose.
"""
# Each entry is a heading and the lines under it.
Entries = Iterator[tuple[str, list[str]]]

ROUTINES = """
    select
        concat_ws(' ', case p.prokind when 'p' then 'procedure' else 'function' end, 'mend.' || p.proname,
            case p.provolatile when 's' then 'stable' when 'i' then 'immutable' end),
        array(
            select concat_ws(' ',
                case a.mode when 'o' then 'out' when 'b' then 'inout' when 't' then 'column' end, a.name,
                a.type::regtype, '= ' || pg_get_function_arg_default(p.oid, a.n::integer))
            from unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargnames, p.proargmodes)
                with ordinality a (type, name, mode, n)
            order by a.n
        ) || concat('returns ', case when p.proretset then 'setof ' end, p.prorettype::regtype)
    from pg_proc p where p.pronamespace = 'mend'::regnamespace and p.proname !~ '^_'
    order by p.proname, p.pronargs
"""
RELATIONS = """
    select
        case c.relkind when 'c' then 'type ' when 'v' then 'view ' else 'table ' end || c.oid::regclass,
        array_agg(a.attname || ' ' || format_type(a.atttypid, a.atttypmod) order by a.attnum)
    from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
    where c.relnamespace = 'mend'::regnamespace and c.relkind in ('c', 'v', 'r') and c.relname !~ '^_'
    group by c.oid order by c.relkind, c.relname
"""
PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__aiter__", "__call__"}
# The keys below these depend on the data.
FREE_FORM = {"payload", "result", "counters", "by_target"}


def listing(empty: Database) -> str:
    """`empty` is a new installation, which this fills and changes."""
    fill(empty)
    return HEADER + as_text([*sql(empty), *_monitoring(empty), *python(), *_options(), *_json_output(empty)])


def as_text(entries: Entries) -> str:
    return "".join(
        f"\n{heading}\n" + "".join(f"    {line}\n" for line in lines) for heading, lines in entries
    )


def sql(db: Database) -> Entries:
    yield from rows(db, ROUTINES)
    yield from rows(db, RELATIONS)


def _monitoring(db: Database) -> Entries:
    yield "health checks", sorted(name for (name,) in rows(db, "select name from mend.health()"))
    yield "metrics", sorted(re.findall(r"(?m)^# TYPE (.*)", value(db, "select mend.metrics()")))


def python() -> Entries:
    for name in sorted(pg_mend.__all__):
        yield from _class(f"pg_mend.{name}", getattr(pg_mend, name))
    yield from _class("pg_mend.testing.Sandbox", pg_mend.testing.Sandbox)
    fixtures = vars(pg_mend.testing)
    yield "fixtures of pg_mend.testing", sorted(name for name in fixtures if name.startswith("mend_"))


def _class(path: str, kind: type) -> Entries:
    """With the members that it inherits, except from another class that users import."""
    public = [base for base in kind.__mro__[1:] if base.__name__ in pg_mend.__all__]
    foreign = [base for base in kind.__mro__[1:-1] if not base.__module__.startswith("pg_mend")]
    names = set()
    listed_elsewhere = {above for base in public + foreign for above in base.__mro__}
    for base in set(kind.__mro__[:-1]) - listed_elsewhere:
        names |= {*vars(base), *inspect.get_annotations(base)}
        names |= {
            name for name in re.findall(r"\bself\.(\w+)", inspect.getsource(base)) if not hasattr(kind, name)
        }

    lines = []
    for name in sorted(names):
        member = getattr(kind, name, None)
        if inspect.isfunction(member) and (not name.startswith("_") or name == "__init__"):
            lines.append("async " * inspect.iscoroutinefunction(member) + name + _signature(member))
        elif not name.startswith("_") or name in PROTOCOLS:
            lines.append(name)
    yield f"class {path}({', '.join(base.__name__ for base in public + foreign)})", lines


def _signature(function: object) -> str:
    """Without annotations, which name the modules that define their types."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(parameters))


def _options() -> Entries:
    for verb, command in sorted(get_command(app).commands.items()):
        lines = []
        for each in command.params:
            words = [each.param_type_name, *each.opts, *each.secondary_opts]
            words += ["switch"] * getattr(each, "is_flag", False)
            words += ["repeated"] * (each.multiple or each.nargs == -1)
            words += ["required" if each.required else f"= {each.default!r}"]
            lines.append(" ".join(words + [f"or ${each.envvar}"] * bool(each.envvar)))
        yield f"pg-mend {verb}", lines


def _json_output(db: Database) -> Entries:
    [(task, incident)] = rows(db, "select task_id, incident_id from mend.dead_letters where key = 'open'")
    # Each subcommand that takes --json runs once with no arguments, or else once for each list here.
    uses = {
        "ack": [[incident]],
        "cancel": [[value(db, "select mend.enqueue('reports')")]],
        "cancel-redrive": [[value(db, "select redrive_id from mend.redrives where queue = 'receipts'")]],
        "explain": [[task]],
        "incident": [[incident]],
        "pause": [["hooks"]],
        "redrive": [["-q", "exports", "--dry-run"], ["-q", "exports", "--yes"]],
        "reopen": [[task]],
        "resolve": [[task]],
        "resume": [["hooks"]],
        "run-now": [[task]],
    }
    with http_server() as alerts:
        variables = environment(db, PG_MEND_NOTIFY_DEFAULT=f"json://{alerts.address}", PG_MEND_DSN=db.dsn)
        for verb, command in sorted(get_command(app).commands.items()):
            if any("--json" in each.opts for each in command.params):
                keys = set()
                for arguments in uses.get(verb, [[]]):
                    done = CliRunner().invoke(app, [verb, *map(str, arguments), "--json"], env=variables)
                    assert done.stdout, f"add arguments for {verb} to `uses`: {done!r} {done.output}"
                    keys |= set(_keys("", json.loads(done.stdout)))
                # The keys of `poll` are whatever actions were due.
                yield f"pg-mend {verb} --json", sorted(keys) if verb != "poll" else []


def _keys(path: str, printed: object) -> Iterator[str]:
    if isinstance(printed, list):
        for element in printed:
            yield from _keys(f"{path}[]", element)
    elif isinstance(printed, dict):
        for key, element in printed.items():
            yield f"{path}.{key}"
            if key not in FREE_FORM:
                yield from _keys(f"{path}.{key}", element)
