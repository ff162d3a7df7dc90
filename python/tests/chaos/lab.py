"""The two servers and the child processes, and the faults that can befall them."""

import multiprocessing
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo

import harness
from chaos.clients import NEW, UPGRADING, Application, Client, Poller, Producer, Shared, Worker
from chaos.ledger import Entry, Ledger
from chaos.workload import IS_SETTLED, Workload
from harness import SUPERUSER, Database, wait_until
from installations import value
from pg_mend._cluster import Cluster

CLIENTS = [Producer, Application, Application, Worker, Worker, Worker, Poller, Poller]
# Seconds for a server to replay its log, which after a long run takes more than pg_ctl's own minute.
RECOVERY = 600


class Lab:
    def __init__(
        self, db: Database, standby: Cluster, ledger: Ledger, workload: Workload, seed: int, sabotage: str
    ) -> None:
        self.db, self.standby, self.ledger, self.sabotage = db, standby, ledger, sabotage
        self.random = random.Random(seed)
        self.batches_during_upgrade = 0
        self.installer = harness.installer()
        for cluster in db.cluster, standby:
            cluster.process_options["env"]["PGCTLTIMEOUT"] = str(RECOVERY)
        dsn = make_conninfo(
            db.dsn,
            host=f"{db.cluster.directory},{standby.directory}",
            target_session_attrs="read-write",
            application_name="chaos",
        )
        self.shared = Shared(dsn, ledger, workload)
        self.clients = [kind(self.shared) for kind in CLIENTS]
        self.children = {client: self._spawn(client) for client in self.clients}

    def _spawn(self, client: Client) -> multiprocessing.Process:
        child = multiprocessing.get_context("fork").Process(
            target=client.run, args=[os.getpid()], daemon=True
        )
        child.start()
        return child

    def _kill(self, client: Client) -> None:
        child = self.children[client]
        if not child.is_alive():
            self.ledger.write(Entry("error", detail=f"a {type(client).__name__} ended by itself"))
        child.kill()
        child.join()

    def _replace(self, kind: type[Client]) -> None:
        client = self.random.choice([client for client in self.clients if isinstance(client, kind)])
        self._kill(client)
        self.children[client] = self._spawn(client)

    def close(self) -> None:
        for client in self.clients:
            self._kill(client)

    def kill_worker(self) -> None:
        self._replace(Worker)

    def kill_poller(self) -> None:
        self._replace(Poller)

    def kill_producer(self) -> None:
        self._replace(Producer)

    def kill_application(self) -> None:
        self._replace(Application)

    def terminate_backends(self) -> None:
        self.db.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'chaos'"
        )

    def crash_and_restart(self) -> None:
        self.db.cluster.restart("immediate")

    def promote_standby(self) -> None:
        await_synchronous(self.db)
        self.db.cluster.stop("immediate")
        self.standby.run("pg_ctl", "promote", "-D", self.standby.data)
        self.db = Database(self.standby, self.db.name)

    def upgrade(self) -> None:
        """Install the working tree. The producer is given more batches, so that it too is at work."""
        old = value(self.db, "select mend.version()")
        self.shared.batches_allowed.value += self.batches_during_upgrade
        self.shared.stage.value = UPGRADING
        began = time.time()
        while not self._execute(self.installer):
            self.ledger.write(Entry("upgrade gave way"))
            if time.time() > began + RECOVERY:
                raise TimeoutError("the upgrade never got its locks")
        times = began, time.time()
        self.ledger.write(Entry("upgraded", detail=(old, value(self.db, "select mend.version()"), *times)))
        if self.sabotage:
            wait_until(lambda: self._execute(f"set lock_timeout = '100 ms'; {self.sabotage}"), timeout=120)
        self.shared.stage.value = NEW

    def _execute(self, statements: str) -> bool:
        """Return whether they got their locks."""
        try:
            self.db.execute(statements)
        except psycopg.errors.LockNotAvailable:
            return False
        return True

    def plan(self, count: int) -> list[Callable[[], None]]:
        """The upgrade comes halfway. The server crashes on either side of it, and is then replaced."""
        self.batches_during_upgrade = -(-self.shared.workload.batches // (2 * count))
        small = [
            self.kill_worker,
            self.kill_poller,
            self.terminate_backends,
            self.kill_application,
            self.kill_producer,
            self.kill_worker,
        ]
        faults = [small[n % len(small)] for n in range(count - 4)]
        self.random.shuffle(faults)
        faults.insert(count // 4 - 1, self.crash_and_restart)
        faults.insert(count // 2 - 1, self.upgrade)
        faults.insert(count * 2 // 3, self.crash_and_restart)
        faults.insert(count * 5 // 6, self.promote_standby)
        return faults

    def is_settled(self) -> bool:
        return self.shared.batches_made.value == self.shared.workload.batches and value(self.db, IS_SETTLED)

    def wait(self, condition: Callable[[], bool], patience: float, pause: float) -> None:
        """Wait for as long as the work makes progress."""
        progress, since = None, time.monotonic()
        while True:
            self.ledger.catch_up()
            if condition():
                return
            if progress != (latest := len(self.ledger.tried) + len(self.ledger.completed)):
                progress, since = latest, time.monotonic()
            elif time.monotonic() > since + patience:
                return
            time.sleep(pause)


def await_synchronous(db: Database) -> None:
    with db.connect(SUPERUSER) as conn:
        query = "select 1 from pg_stat_replication where sync_state = 'sync' and state = 'streaming'"
        wait_until(lambda: conn.execute(query).fetchone(), timeout=RECOVERY)


@contextmanager
def synchronous_standby(db: Database) -> Iterator[Cluster]:
    with harness.standby(db) as standby:
        db.execute("alter system set synchronous_standby_names = '*'", SUPERUSER)
        db.execute("select pg_reload_conf()", SUPERUSER)
        await_synchronous(db)
        yield standby
