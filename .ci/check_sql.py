"""The checks that need pg_mend in a running server: check_sql.py test [PATH...] | coverage | lint."""

import re
import subprocess
import sys
from pathlib import Path

import psycopg

import harness
from harness import ROOT, SUPERUSER, Database

TESTS = ROOT / "tests_pgtap"
MIN_COVERAGE = 95

PLPGSQL_FUNCTIONS = """
    select p.* from pg_proc p join pg_language l on l.oid = p.prolang
    where p.pronamespace = to_regnamespace('mend') and l.lanname = 'plpgsql'
"""

# A trigger function is checked against each table that uses it, or a stand-in if it is for users' tables.
FINDINGS = f"""
    select distinct f.proname, f.prosrc, c.lineno,
        concat_ws(' ', c.level || ':', c.message, '(' || c.detail || ')')
    from ({PLPGSQL_FUNCTIONS}) f
    left join pg_trigger t on t.tgfoid = f.oid
    cross join plpgsql_check_function_tb(
        f.oid::regprocedure,
        relid => case f.prorettype
            when 'trigger'::regtype then coalesce(t.tgrelid, 'stand_in'::regclass) else 0
        end,
        oldtable => t.tgoldtable, newtable => t.tgnewtable, fatal_errors => false, all_warnings => true
    ) c
    order by 1, 3
"""

# A block is no statement of its own, and line 0 is the RETURN that PL/pgSQL adds.
# The profiler cannot list the statements of a function that takes any type.
STATEMENTS = f"""
    select f.proname, f.prosrc, s.lineno, s.stmtname, coalesce(s.exec_stmts, 0) > 0
    from ({PLPGSQL_FUNCTIONS}) f
    cross join plpgsql_profiler_function_statements_tb(f.oid::regprocedure) s
    where s.stmtname <> 'statement block' and s.lineno > 0
        and not f.proargtypes::regtype[] && '{{anyarray,anyelement}}'
    order by 1, 3
"""


# The profiler forgets a function whenever its catalog row changes, as it does with each GRANT, and again when
# a test rolls that back. So in this run, each test's finish() first writes down what has been executed.
NOTE_AT_FINISH = f"""
    create view test.executed (name, source, line, kind, ran) as {STATEMENTS};
    alter function finish rename to pgtap_finish;
    create function finish() returns setof text language sql as $$
        copy (select name, line from test.executed where ran) to program 'cat >> executed.tsv';
        select pgtap_finish();
    $$;
"""


def locate(function: str, body: str, line: int | None) -> str:
    """Turn a line of a function's body into file:line."""
    for path in ROOT.glob("functions/**/*.sql"):
        before, found, _ = path.read_text(encoding="utf-8").partition(body)
        if found:
            line = before.count("\n") + (line or 1)
            return f"{path.relative_to(ROOT)}:{line}"
    return f"mend.{function}:{line or 1}"


def pgtap_script(db: Database) -> Path:
    """pgTAP is plain SQL, so a server that lacks it borrows the system's copy."""
    share = Path(db.cluster.run("pg_config", "--sharedir").strip())
    for folder in share / "extension", *Path("/usr/share/postgresql").glob("*/extension"):
        for path in folder.glob("pgtap--*.sql"):
            if re.fullmatch(r"pgtap--[\d.]+", path.stem):
                return path
    sys.exit("pgTAP is not installed")


def prove(db: Database, paths: list[str], setup: str = "select", *, quiet: bool = False) -> bool:
    """Run pgTAP files one at a time: they create roles, which the whole cluster shares."""
    files = []
    for path in map(Path, paths):
        files += sorted(path.rglob("*.sql")) if path.is_dir() else [path]
    # The files at the top are the suite's helpers.
    files = [path for path in files if path.resolve().parent != TESTS]
    if not files:
        sys.exit(f"no pgTAP tests in {' '.join(paths)}")
    db.execute(pgtap_script(db).read_text(encoding="utf-8"), SUPERUSER)
    for helper in harness.CLOCK, harness.INVARIANTS, TESTS / "helpers.sql":
        db.execute(helper.read_text(encoding="utf-8"), SUPERUSER)
    # A statement gone quadratic fails its test instead of hanging the run.
    db.execute(f"alter database {db.name} set statement_timeout = '5min'", SUPERUSER)
    db.execute(setup, SUPERUSER)
    command = ["pg_prove", "--timer", "--failures", "--directives", "--psql-bin", db.cluster.bindir / "psql"]
    command += ["--host", db.cluster.directory, "--username", SUPERUSER, "--dbname", db.name, *files]
    done = subprocess.run(command, env=db.cluster.process_options["env"], capture_output=quiet, text=True)
    if quiet and done.returncode:
        print(done.stdout, done.stderr)
    return done.returncode == 0


def test(db: Database, paths: list[str]) -> bool:
    if not harness.IN_MATRIX:
        harness.preload_cron(db)
    return prove(db, paths)


def coverage(db: Database, paths: list[str]) -> bool:
    harness.preload_cron(db)
    # Only when preloaded does the profiler add up what all connections ran.
    db.cluster.configure(
        {"shared_preload_libraries": "pg_cron,plpgsql,plpgsql_check", "plpgsql_check.profiler": "on"}
    )
    db.cluster.restart()
    db.execute("create extension plpgsql_check", SUPERUSER)
    passed = prove(db, paths, NOTE_AT_FINISH)
    with db.connect(SUPERUSER) as conn:
        statements = conn.execute(STATEMENTS).fetchall()
        noted = set(conn.execute("select pg_read_file('executed.tsv')").fetchall()[0][0].splitlines())
    missed = [
        (function, body, line, kind)
        for function, body, line, kind, ran in statements
        if not ran and f"{function}\t{line}" not in noted
    ]
    for function, body, line, kind in missed:
        print(f"{locate(function, body, line)}: not run: {kind}")
    percent = 100 * (1 - len(missed) / len(statements))
    print(f"{percent:.1f}% of {len(statements)} PL/pgSQL statements ran; {MIN_COVERAGE}% must")
    return passed and percent >= MIN_COVERAGE


def lint(db: Database, _paths: list[str]) -> bool:
    harness.preload_cron(db)
    with db.connect(SUPERUSER) as conn:
        conn.execute("create extension pg_cron")
        conn.execute((TESTS / "incidents" / "pg_net.psql").read_text(encoding="utf-8"))
        conn.execute("create extension plpgsql_check; create table stand_in (id bigint)")
        checked = conn.execute(PLPGSQL_FUNCTIONS).rowcount
        findings = conn.execute(FINDINGS).fetchall()
    for function, body, line, message in findings:
        print(f"{locate(function, body, line)}: {message}")
    print(f"{len(findings)} findings in {checked} PL/pgSQL functions")
    return checked > 0 and not findings


def main(check: str, *paths: str) -> int:
    run = {"test": test, "coverage": coverage, "lint": lint}[check]
    with harness.server() as cluster:
        try:
            return 0 if run(harness.create_database(cluster, "mend"), list(paths) or ["tests_pgtap"]) else 1
        except psycopg.Error as error:
            # The whole installer is the context of its errors, so show only the ends of that.
            lines = str(error).splitlines()
            print(
                *(lines if len(lines) < 30 else [*lines[:20], "...", *lines[-5:]]), sep="\n", file=sys.stderr
            )
            return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
