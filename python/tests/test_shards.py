"""`watch` on servers behind postgres_fdw: as two partitions of one table, and as a plain foreign table."""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psycopg
import pytest

import harness
from harness import OWNER, SUPERUSER, Database, wait_until
from installations import rows, value

# A job fails as many times as `fails` says. `put_back` counts the UPDATEs that reach its row.
COLUMNS = "id int, fails int, status text, error text, runs int, put_back int, due_at timestamptz"
WATCH = """
    select mend.watch(
        '{0}', '{0}', failed_when => $$status = 'failed'$$, done_when => $$status = 'done'$$,
        error_from => 'error', retry_set => $$status = 'new', put_back = put_back + 1$$)
"""
# postgres_fdw sends no call of now(), but does send the constant that 'now' becomes.
REWATCH = """
    select mend.watch(
        'jobs', 'jobs', retry_set => $$status = 'new', put_back = put_back + 1, due_at = $$ || %s)
"""
WORK = """
    update {0} set runs = runs + 1, status = case when runs < fails then 'failed' else 'done' end,
        error = 'connection reset in job ' || id
    where status = 'new'
"""
POLL = "select * from mend.poll()"
POLLER = "poller"  # The login that pg_mend's server uses on the shards. The application there is the owner.


@dataclass
class Jobs:
    db: Database
    shards: list[Database]
    poller: psycopg.Connection

    def add(self, ids: range, fails: int) -> None:
        self.db.execute(
            f"insert into jobs select id, {fails}, 'new', null, 0, 0 "
            f"from generate_series({ids.start}, {ids.stop - 1}) id"
        )

    def work(self) -> None:
        for shard in self.shards:
            shard.execute(WORK.format("jobs"))

    def poll(self, after: str = "0") -> dict[str, int]:
        self.poller.execute("select test.advance(%s::interval)", [after])
        return dict(self.poller.execute(POLL))

    def tally(self) -> Counter[tuple[str, int, int]]:
        """How many rows have each (status, runs, put_back), as the shards tell it."""
        return Counter(
            row for shard in self.shards for row in rows(shard, "select status, runs, put_back from jobs")
        )

    def failures(self) -> int:
        return value(self.db, "select count(*) from mend.failures where queue = 'jobs'")

    def set_option(self, name: str, setting: str) -> None:
        for n in range(len(self.shards)):
            self.db.execute(f"alter server shard{n} options (add {name} '{setting}')", SUPERUSER)


@pytest.fixture(scope="module")
def servers() -> Iterator[list[Database]]:
    settings = {"log_statement": "all", "log_line_prefix": "%u ", "autovacuum": "off"}
    with harness.server(settings) as first, harness.server(settings) as second:
        shards = [harness.create_database(cluster, "shard", install=False) for cluster in (first, second)]
        for shard in shards:
            shard.make_role(POLLER)
        yield shards


@pytest.fixture
def layout() -> str:
    return "partitions"


in_both_layouts = pytest.mark.parametrize("layout", ["partitions", "foreign table"])


@pytest.fixture
def jobs(layout: str, db: Database, conn: psycopg.Connection, servers: list[Database]) -> Jobs:
    shards = servers if layout == "partitions" else servers[:1]
    db.freeze_clock()
    db.execute("create extension postgres_fdw", SUPERUSER)
    for n, shard in enumerate(shards):
        shard.execute(f"alter role {POLLER} reset all", SUPERUSER)
        shard.execute(f"""
            drop table if exists jobs;
            create table jobs ({COLUMNS}, primary key (id));
            create index on jobs (id) where status = 'failed';
            grant select, insert, update on jobs to {POLLER}
        """)
        db.execute(
            f"""
            create server shard{n} foreign data wrapper postgres_fdw
                options (host '{shard.cluster.directory}', port '5432', dbname 'shard', batch_size '1000');
            create user mapping for {OWNER} server shard{n}
                options (user '{POLLER}', password_required 'false');
            grant usage on foreign server shard{n} to {OWNER}
            """,
            SUPERUSER,
        )
    if layout == "partitions":
        db.execute(f"create table jobs ({COLUMNS}) partition by hash (id)")
        for n in range(2):
            db.execute(
                f"create foreign table jobs{n} partition of jobs for values with (modulus 2, remainder {n}) "
                f"server shard{n} options (table_name 'jobs')"
            )
    else:
        db.execute(f"create foreign table jobs ({COLUMNS}) server shard0")
    conn.execute(WATCH.format("jobs"))
    # A poll that waits for good fails the test, and does not hang it.
    conn.execute("set statement_timeout = '20s'")
    return Jobs(db, shards, conn)


def fail_once(jobs: Jobs, count: int) -> None:
    """Leave `count` jobs waiting for their first retry, some on each shard."""
    jobs.add(range(1, count + 1), fails=1)
    jobs.work()
    assert all(value(shard, "select count(*) from jobs where status = 'failed'") for shard in jobs.shards)
    assert jobs.poll() == {"failures_seen": count}


@in_both_layouts
def test_a_flaky_job_succeeds_and_a_broken_one_is_buried_and_redriven(jobs):
    jobs.add(range(1, 5), fails=2)
    jobs.add(range(5, 9), fails=3)
    for _ in range(4):
        jobs.work()
        jobs.poll()
        jobs.poll("10 min")

    assert jobs.tally() == {("done", 3, 2): 4, ("failed", 3, 2): 4}
    assert rows(jobs.db, "select key, message from mend.dead_letters where queue = 'jobs' order by key") == [
        (str(n), f"connection reset in job {n}") for n in range(5, 9)
    ]

    jobs.db.execute("select mend.redrive(queue => 'jobs')")
    assert jobs.poll() == {"requeued": 4}
    jobs.work()
    assert jobs.poll() == {"closed_as_done": 4}
    assert jobs.tally() == {("done", 3, 2): 4, ("done", 4, 3): 4}
    assert rows(jobs.db, "select state from mend.incidents where queue = 'jobs'") == [("closed",)]


@in_both_layouts
def test_two_pollers_and_a_worker_at_once_run_no_job_too_often(jobs):
    jobs.db.execute("select mend.set_policy('jobs', delay => '0')")
    jobs.add(range(1, 11), fails=2)
    jobs.add(range(11, 21), fails=99)

    def is_settled() -> bool:
        states = rows(jobs.db, "select state, count(*) from mend.tasks where queue = 'jobs' group by 1")
        return dict(states) == {"succeeded": 10, "dead": 10}

    with jobs.db.connect() as second, ThreadPoolExecutor(3) as pool:
        loops = [
            pool.submit(wait_until, lambda step=step: (step(), is_settled())[1])
            for step in (jobs.poll, lambda: second.execute(POLL), jobs.work)
        ]
        for loop in loops:
            loop.result()

    assert jobs.tally() == {("done", 3, 2): 10, ("failed", 3, 2): 10}
    assert jobs.failures() == 10 * 2 + 10 * 3


def rows_read(jobs: Jobs, shard: Database) -> int:
    # A connection reports what it has read when it ends.
    jobs.poller.execute("select postgres_fdw_disconnect_all()")
    others = "select from pg_stat_activity where datname = 'shard' and pid <> pg_backend_pid()"
    wait_until(lambda: not rows(shard, others))
    return value(shard, "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 'jobs'")


@in_both_layouts
def test_the_look_and_the_update_are_left_to_the_shards(jobs):
    jobs.add(range(1, 11), fails=1)
    jobs.add(range(11, 10_001), fails=0)
    jobs.work()
    for shard in jobs.shards:
        shard.execute("vacuum analyze jobs")
    before = [(rows_read(jobs, shard), shard.cluster.log.stat().st_size) for shard in jobs.shards]

    assert jobs.poll() == {"failures_seen": 10}
    assert jobs.poll("2 min") == {"requeued": 10}

    for shard, (read, logged) in zip(jobs.shards, before, strict=True):
        # The newest 2,000 rows are read for their successes.
        assert 0 < rows_read(jobs, shard) - read <= 2_100
        log = shard.cluster.log.read_bytes()[logged:].decode()
        [update] = re.findall(rf"^{POLLER} .*UPDATE.*", log, re.MULTILINE)
        assert "id = ANY" in update
        assert "status = 'failed'" in update


@pytest.mark.parametrize(("layout", "set_on"), [("partitions", "role"), ("foreign table", "server")])
def test_a_row_locked_on_a_shard_holds_up_no_other(jobs, set_on):
    if set_on == "server":
        jobs.set_option("options", "-c lock_timeout=50ms")
    else:
        for shard in jobs.shards:
            shard.execute(f"alter role {POLLER} set lock_timeout = '50ms'", SUPERUSER)
        jobs.poller.execute("select postgres_fdw_disconnect_all()")
    fail_once(jobs, 8)

    with jobs.shards[0].connect() as application, application.transaction():
        application.execute("select from jobs order by id limit 1 for update")
        assert jobs.poll("2 min") == {"requeued": 7, "still_failed": 1}
        assert application.execute("select from jobs for update nowait").rowcount > 1

    assert jobs.poll() == {"requeued": 1}
    assert jobs.tally() == {("new", 1, 1): 8}
    assert jobs.failures() == 8


def test_a_row_that_changes_on_a_shard_during_a_poll_is_left_alone(jobs):
    fail_once(jobs, 8)

    with jobs.poller.transaction():
        # postgres_fdw reads each shard at the snapshot of its first statement there.
        jobs.poller.execute("select from jobs")
        jobs.shards[0].execute("update jobs set status = 'done' where id = (select min(id) from jobs)")
        assert jobs.poll("2 min") == {"requeued": 7, "still_failed": 1}

    assert jobs.poll() == {"closed_as_done": 1}
    assert jobs.tally() == {("new", 1, 1): 7, ("done", 1, 0): 1}


@in_both_layouts
def test_an_update_that_cannot_be_sent_whole_goes_row_by_row(jobs):
    jobs.poller.execute(REWATCH, ["now()"])
    fail_once(jobs, 8)

    assert jobs.poll("2 min") == {"requeued": 8}
    assert jobs.tally() == {("new", 1, 1): 8}


@pytest.mark.parametrize("layout", ["foreign table"])
@pytest.mark.parametrize("is_behind_a_view", [False, True])
def test_going_row_by_row_never_touches_another_partition_of_a_shard(jobs, is_behind_a_view):
    if is_behind_a_view:
        jobs.db.execute("""
            select mend.detach('jobs'), mend.drop_queue('jobs');
            alter foreign table jobs options (add table_name 'jobs');
            alter foreign table jobs rename to remote;
            create view jobs as select * from remote""")
        jobs.poller.execute(WATCH.format("jobs"))
    jobs.shards[0].execute(f"""
        drop table jobs;
        create table jobs ({COLUMNS}) partition by list (id);
        create table first_job partition of jobs for values in (1);
        create table other_jobs partition of jobs default;
        grant select, update on jobs to {POLLER};
        insert into jobs values (1, 1, 'failed', 'connection reset', 1, 0), (2, 0, 'done', null, 1, 0)
    """)
    assert jobs.poll() == {"failures_seen": 1}
    jobs.poller.execute(REWATCH, ["now()"])

    assert jobs.poll("2 min") == {"requeue_failed": 1}
    assert "cannot send this UPDATE whole" in value(jobs.db, "select message from mend.dashboard")
    assert jobs.tally() == {("failed", 1, 0): 1, ("done", 1, 0): 1}

    jobs.poller.execute(REWATCH, ["'now'"])
    jobs.db.execute("select mend.redrive(queue => 'jobs')")
    assert jobs.poll("10 min") == {"requeued": 1}
    assert jobs.tally() == {("new", 1, 1): 1, ("done", 1, 0): 1}


# With remote estimates, even planning a statement needs the shard.
@pytest.mark.parametrize(
    ("layout", "use_remote_estimate"), [("partitions", "false"), ("foreign table", "true")]
)
def test_a_shard_that_is_down_is_named_and_costs_nothing(jobs, use_remote_estimate):
    db, cluster = jobs.db, jobs.shards[-1].cluster
    name = f"shard{len(jobs.shards) - 1}"
    sources = "select ok, detail from mend.health() where name = 'sources'"
    jobs.set_option("use_remote_estimate", use_remote_estimate)
    db.execute(f"create table mail ({COLUMNS}, primary key (id)); {WATCH.format('mail')}")
    fail_once(jobs, 8)
    db.execute("insert into mail values (1, 1, 'failed', 'connection reset', 1, 0)")
    assert jobs.poll() == {"failures_seen": 1}

    cluster.stop("immediate")
    try:
        reports = [jobs.poll("2 min") for _ in range(3)]
        [(ok, detail)] = rows(db, sources)
    finally:
        cluster.start()

    problem = f'jobs: its rows could not be read: could not connect to server "{name}"'
    assert [f"drifted: {problem}" in report for report in reports] == [True] * 3, reports
    assert not ok
    assert problem in detail
    assert rows(db, "select status, put_back from mail") == [("new", 1)]

    assert jobs.poll() == {"requeued": 8}
    assert jobs.tally() == {("new", 1, 1): 8}
    assert jobs.failures() == 8
    assert rows(db, sources)[0][0]


def test_a_shard_that_is_lost_during_the_update_costs_nothing(jobs):
    fail_once(jobs, 8)
    shard = jobs.shards[-1]
    shard.execute(
        """
        create or replace function hang_up() returns trigger language plpgsql as $$
        begin
            perform pg_terminate_backend(pg_backend_pid()), pg_sleep(10);
        end $$;
        create trigger hang_up before update on jobs for each row execute function hang_up()
        """
    )
    # postgres_fdw lets no transaction commit that has lost one of its connections.
    with pytest.raises(psycopg.errors.ConnectionException):
        jobs.poll("2 min")
    assert jobs.tally() == {("failed", 1, 0): 8}

    shard.execute("drop trigger hang_up on jobs")
    assert jobs.poll() == {"requeued": 8}
    assert jobs.failures() == 8
