"""What really happened to the jobs of a table, and so what pg_mend may do. It shares no logic with pg_mend.

The model knows when each failure happened, whether that was before the table was registered, and whether a
person has closed it. It excuses pg_mend only where the rows do not show which of two histories took place.
"""

from dataclasses import dataclass, field
from datetime import timedelta

MAX_ATTEMPTS = 3
DELAY = timedelta(minutes=2)
MAX_AGE = timedelta(hours=6)
# A poller that is never away for longer than this is running as usual.
USUAL_GAP = timedelta(minutes=15)

# The error, attempts and time of failure of a row, as far as its table has such columns.
Says = tuple[object, ...]


def says_nothing_new(says: Says, said: Says | None) -> bool:
    """Every value is as it was, or has been erased."""
    return said is not None and all(now in (None, then) for now, then in zip(says, said, strict=True))


@dataclass(eq=False)
class Failure:
    at: timedelta
    # Why it must never be requeued.
    ban: str | None = None
    # Whether it must be requeued or reach a person.
    is_owed: bool = True
    # Whether nothing unusual has happened around it, so that it must be retried.
    is_ordinary: bool = True
    seen_at: timedelta | None = None


@dataclass
class Job:
    number: int
    status: str = "running"
    failure: Failure | None = None
    failures: int = 0
    # The failure that the job had when a poll could last see its row, and what the row said then.
    shown: Failure | None = None
    said: Says | None = None
    is_out_of_sight: bool = False
    # It has been out of sight, and no read has seen it failed since.
    was_missed: bool = False
    # A person has closed its task since the last read.
    was_closed: bool = False


@dataclass(frozen=True)
class Row:
    status: str
    says: Says
    # Every column but the keys.
    content: tuple[object, ...]
    # Whether it has been written since pg_mend last read the table.
    is_rewritten: bool = field(compare=False)


@dataclass
class Model:
    has_trigger: bool
    # Whether pg_mend has been told where a row gives the time of its failure, with a zone.
    has_sure_times: bool
    reads_in_parts: bool = False
    now: timedelta = timedelta()
    read_at: timedelta = timedelta()
    is_registered: bool = False
    is_disturbed: bool = False
    jobs: dict[int, Job] = field(default_factory=dict)
    is_rekeyed: bool = False
    # The content of each failed row, when a read last saw it.
    contents: dict[int, tuple[object, ...]] = field(default_factory=dict)
    # The contents that failed rows had when they went out of sight or got other keys.
    vanished: set[tuple[object, ...]] = field(default_factory=set)

    def move(self, job: Job, status: str) -> None:
        job.status, job.failure = status, None
        if status == "failed":
            job.failures += 1
            ban = None if self.is_registered else "it failed before the table was registered"
            job.failure = Failure(self.now, ban, is_owed=not ban, is_ordinary=not ban)

    def close(self, job: Job, is_last: bool) -> None:
        """A person closes the job's task. They may also have meant a failure that no read has seen yet."""
        job.was_closed = True
        if job.shown and is_last:
            job.shown.ban = "a person closed it"
        for failure in filter(None, [job.shown, job.failure]):
            failure.is_owed = failure.is_ordinary = False

    def redrive(self, job: Job) -> None:
        if job.failure:
            job.failure.at, job.failure.ban = self.now, None

    def rekey(self) -> None:
        self.is_rekeyed = True
        self.vanished.update(self.contents.values())

    def read(self, rows: dict[int, Row]) -> None:
        """pg_mend reads the table, at a poll or when the table is registered."""
        if self.reads_in_parts and any(j.was_missed and j.failure for j in map(self.jobs.get, rows)):
            # An earlier part sees only this row's key, so it cannot tell that the row has run since.
            self.is_disturbed = True
        if self.is_disturbed or self.now - self.read_at > USUAL_GAP:
            for job in self.jobs.values():
                if job.failure:
                    job.failure.is_ordinary = False
        self.vanished.update(content for number, content in self.contents.items() if number not in rows)

        unseen = [(job, job.failure) for n in rows if (job := self.jobs[n]).failure not in (None, job.shown)]
        # Failed rows that are back show that the table has been reloaded, or has regained a partition.
        are_back = any(
            j.is_out_of_sight and j.failure and j.failure is j.shown for j in map(self.jobs.get, rows)
        )
        for job, failure in unseen:
            failure.seen_at = self.now
            self._excuse(job, failure, rows, are_back)

        for number, job in self.jobs.items():
            job.was_closed = False
            if number in rows:
                # Nothing prompts a look at a row that comes back queued, unless failed rows come back too.
                if job.failure or not job.is_out_of_sight or are_back:
                    job.shown, job.said = job.failure, rows[number].says if job.failure else None
                    job.is_out_of_sight = False
                    self.contents.pop(number, None)
                if job.failure:
                    self.contents[number], job.was_missed = rows[number].content, False
            else:
                job.is_out_of_sight = job.was_missed = True
        self.read_at, self.is_disturbed, self.is_rekeyed = self.now, False, self.is_rekeyed and not rows

    def _excuse(self, job: Job, failure: Failure, rows: dict[int, Row], are_back: bool) -> None:
        """Every exemption, for a failure that a read sees for the first time."""
        row = rows[job.number]
        if job.shown and not self.has_trigger:
            # No read saw the row between its two failures, so this one may be an edit, or may not show.
            failure.is_ordinary = False
            if says_nothing_new(row.says, job.said):
                failure.is_owed = failure.is_owed and job.shown.is_owed

        if row.content in self.vanished or (job.was_closed and not self.has_trigger):
            # It may be that row under a new key, or the failure that was closed, so a person is asked.
            failure.is_ordinary = False
        if self.is_rekeyed and any(
            content == row.content
            and (n not in rows or (rows[n].status, rows[n].content) != ("failed", content))
            for n, content in self.contents.items()
        ):
            # The keys have changed, and it takes the place of a failed row that said exactly the same.
            failure.is_owed = False

        if job.is_out_of_sight and row.is_rewritten and not are_back and not self.has_sure_times:
            # It looks like a row that has just been inserted as failed.
            failure.at, failure.ban = max(failure.at, self.read_at), None

    def poll(self, before: dict[int, Row], after: dict[int, Row], tasks: dict[int, set[str]]) -> None:
        """Judge a poll by what it did to the rows, and by the states of each job's open tasks after it."""
        self.read(before)
        for number, row in before.items():
            job = self.jobs[number]
            if after[number] != row:
                self._check_requeue(job, row, after[number])
                self.move(job, "pending")
                job.shown = job.said = None
                del self.contents[number]
            elif job.failure:
                self._check_wait(job, job.failure, tasks.get(number, set()))

    def _check_requeue(self, job: Job, before: Row, after: Row) -> None:
        assert (before.status, after.status) == ("failed", "pending"), (
            f"job {job.number} was changed: {after}"
        )
        assert job.failure
        assert not job.failure.ban, f"job {job.number} was requeued, though {job.failure.ban}"
        assert self.now - job.failure.at <= MAX_AGE, (
            f"job {job.number} was requeued, though it is past max_age"
        )

    def _check_wait(self, job: Job, failure: Failure, states: set[str]) -> None:
        assert states or not failure.is_owed, f"job {job.number} was passed over in silence"
        if failure.is_ordinary and job.failures < MAX_ATTEMPTS:
            assert failure.seen_at is not None
            is_waiting = states == {"waiting"} and self.now < failure.seen_at + DELAY
            assert is_waiting, f"job {job.number} was not retried, though its failure is an ordinary one"

    def owed(self) -> set[int]:
        return {n for n, job in self.jobs.items() if job.failure and job.failure.is_owed}
