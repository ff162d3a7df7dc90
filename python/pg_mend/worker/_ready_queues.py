"""Which of a worker's queues gets its next free slots."""

from collections.abc import Mapping, Sequence

# While less urgent queues have work, they get one slot for this many that go to the most urgent.
_URGENT_SLOTS = 9


class ReadyQueues:
    """The queues that may have work. Those of one priority take turns."""

    def __init__(self, priorities: Mapping[str, int]) -> None:
        self._priorities = priorities
        self._line: dict[str, None] = {}  # in the order in which they have waited
        self._passed_over = 0  # slots that went past a less urgent queue, and have not been made up for
        self._rivals: dict[str, list[str]] = {}  # for each queue, the others under its concurrency limits

    def __bool__(self) -> bool:
        return bool(self._line)

    def add(self, queue: str) -> None:
        self._line[queue] = None

    def add_all(self) -> None:
        self._line |= dict.fromkeys(self._priorities)

    def add_after_task(self, queue: str) -> None:
        """A task that ends may have kept others back, by a slot of a limit or as the retry of a crash.

        Its own queue comes last, or it would keep a shared limit's slot for as long as it had work.
        """
        for rival in self._rivals.get(queue, ()):
            self._line[rival] = None
        self._line[queue] = None

    def note_limits(self, limits: Sequence[Sequence[str]]) -> None:
        """Takes the `guards` of each concurrency limit, which read `queue` or `queue/step`."""
        self._rivals = {}
        for guards in limits:
            under = [q for q in self._priorities if any(f"{guard}/".startswith(f"{q}/") for guard in guards)]
            for queue in under:
                self._rivals.setdefault(queue, []).extend(other for other in under if other != queue)

    def next(self, free: int) -> tuple[str, int]:
        """The queue to claim from, and for how many of the free slots."""
        urgent = max(self._line, key=self._priorities.__getitem__)
        if owed := self._passed_over // _URGENT_SLOTS:
            for queue in self._line:
                if self._priorities[queue] < self._priorities[urgent]:
                    return queue, min(free, owed)
        return urgent, free

    def note_claim(self, queue: str, claimed: int, may_have_more: bool) -> None:
        del self._line[queue]
        if others := [self._priorities[other] for other in self._line]:
            if max(others) > self._priorities[queue]:
                self._passed_over -= claimed * _URGENT_SLOTS
                if not may_have_more and min(others) == max(others):  # no queue is left to make it up to
                    self._passed_over = 0
            elif min(others) < self._priorities[queue]:
                self._passed_over += claimed
        if may_have_more:
            self.add(queue)
