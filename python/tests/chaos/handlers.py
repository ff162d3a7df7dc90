"""Writes a handler from a seed, as Python source, with what it is meant to do and all that will go wrong.

A handler is a few blocks, each of a kind in KINDS. It calls `pay(task, effect)`, which asks the payment
service for that effect, and `shuffled(items)`, whose order is another on each attempt.

A call whose arguments match no record goes by its position, and only a later call with that record's own
arguments can prove this wrong. So a call has a step name of its own if a deploy removes it, or if its
arguments hold the time and a deploy can move it. Nor does a handler with a deploy hide its arguments in the
code of a lambda.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from textwrap import dedent, indent

from chaos.interruptions import Fault

# A point that no worker reaches, so that the mishap comes between two attempts.
AFTERWARDS = 1000
# Each is a method of Writer. What is listed twice is twice as likely. A sweep's item cannot sleep or wait.
_ANYWHERE = ["single", "mail", "loop", "loop", "timed", "lenient", "parallel", "limited", "reraise", "retry"]
KINDS = {
    "queue": [*_ANYWHERE, "fallback", "fallback", "sleep", "sleep", "beside", "wait", "race"],
    "sweep": [*_ANYWHERE, "fallback", "fallback"],
}
MISHAPS = {
    "queue": ["nothing", "lease_runs_out", "another_takes_over", "cancel", "cancel", "redrive"],
    "sweep": ["nothing", "lease_runs_out", "another_takes_over", "cancel", "edit", "edit", "edit"],
}


@dataclass(frozen=True)
class Block:
    kind: str
    # As an async handler has it. A plain one has the same without `async` and `await`.
    source: str
    # Of the effects in each tuple, a finished handler has had exactly one.
    needs: tuple[tuple[str, ...], ...] = ()
    # It has had each of these once at most.
    allows: tuple[str, ...] = ()
    # The signals that it waits for, each with the turn from which it is sent.
    signals: tuple[tuple[str, int], ...] = ()
    # Its places in the handler before and after the deploy, or None where it is left out.
    places: tuple[float | None, float | None] = (0, 0)

    @property
    def effects(self) -> list[str]:
        return [*(effect for choice in self.needs for effect in choice), *self.allows]


@dataclass(frozen=True)
class Case:
    seed: int
    home: str  # "queue" or "sweep"
    is_async: bool
    blocks: tuple[Block, ...]
    # The service's first answers for each effect.
    answers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # What strikes in which turn. A turn is one run of a worker, and the hour after it.
    faults: dict[int, Fault] = field(default_factory=dict)
    deploy_turn: int = 1
    # What a person does with the task when it is first a dead letter. From then on they redrive it.
    remedy: str = "redrive"

    def version(self, is_deployed: bool) -> list[Block]:
        present = [block for block in self.blocks if block.places[is_deployed] is not None]
        return sorted(present, key=lambda block: block.places[is_deployed])

    def source(self, is_deployed: bool) -> str:
        body = "\n".join(block.source for block in self.version(is_deployed)) or "pass"
        source = "async def handle(task):\n" + indent(body, "    ")
        return source if self.is_async else re.sub(r"\b(async|await) ", "", source)

    @property
    def steps_with_undo(self) -> set[str]:
        names = re.findall(r'task\.step\("(\w+)"', "".join(block.source for block in self.blocks))
        return {name for name in names if has_undo(name)}

    def __str__(self) -> str:
        lines = [f"# Seed {self.seed}, in a {self.home}", self.source(False)]
        if self.source(True) != self.source(False):
            lines += [f"# From turn {self.deploy_turn}", self.source(True)]
        lines += [f"# Answers to {effect}: {', '.join(listed)}" for effect, listed in self.answers.items()]
        lines += [f"# In turn {turn}: {fault}" for turn, fault in self.faults.items()]
        lines += [f"# A person's first remedy: {self.remedy}"]
        signals = [signal for block in self.blocks for signal in block.signals]
        return "\n".join(lines + [f"# From turn {turn}: the signal {name}" for name, turn in signals])

    def smaller(self) -> Iterator["Case"]:
        """Each case that lacks one block, fault or bad answer of this one."""
        for gone in self.blocks:
            answers = {
                effect: listed for effect, listed in self.answers.items() if effect not in gone.effects
            }
            yield replace(
                self, blocks=tuple(block for block in self.blocks if block != gone), answers=answers
            )
        for gone in self.faults:
            yield replace(self, faults={turn: fault for turn, fault in self.faults.items() if turn != gone})
        for effect, listed in self.answers.items():
            answers = self.answers | {effect: listed[:-1]}
            yield replace(self, answers={effect: listed for effect, listed in answers.items() if listed})


def has_undo(step_or_effect: str) -> bool:
    return not step_or_effect.startswith("mail")


class Writer:
    """Writes one block. Its effects are named after it, as in "loop2.ann"."""

    def __init__(
        self, chance: random.Random, kind: str, number: int, is_async: bool, has_deploy: bool
    ) -> None:
        self.chance, self.kind, self.is_async = chance, kind, is_async
        self.own = f"{kind}{number}"
        # Blocks may share a step's name, as two calls of one helper would.
        self.name = chance.choice([self.own, "charge"])
        self.timed_name = self.own if has_deploy else self.name
        self.items = [f"{self.own}.{person}" for person in ("ann", "bob", "cy")[: chance.randint(2, 3)]]
        self.first, self.second = self.items[:2]
        self.each = tuple((item,) for item in self.items)
        styles = ["pay, task, {}", "pay, task, effect={}", "partial(pay, task, {})"]
        self.style = chance.choice(styles if has_deploy else [*styles, "lambda: pay(task, {})"])

    def step(self, effect: str, name: str = "", is_timed: bool = False) -> str:
        """A call of a step. `effect` is an effect's name, or the variable `item`."""
        argument = effect if effect == "item" else f'"{effect}"'
        if is_timed:
            return f'task.step("{self.timed_name}", pay, task, {argument}, at=time.time())'
        style = self.style.replace("lambda", "lambda item=item") if effect == "item" else self.style
        return f'task.step("{name or self.name}", {style.format(argument)})'

    def block(self, source: str, *needs: tuple[str, ...], **more: tuple) -> Block:
        return Block(self.kind, dedent(source).strip(), needs, **more)

    def single(self) -> Block:
        return self.block(f"await {self.step(self.first)}", (self.first,))

    def mail(self) -> Block:
        return self.block(f"await {self.step(self.first, 'mail')}", (self.first,))

    def loop(self) -> Block:
        return self.block(f"for item in shuffled({self.items}):\n    await {self.step('item')}", *self.each)

    def timed(self) -> Block:
        return self.block(
            f"for item in {self.items}:\n    await {self.step('item', is_timed=True)}", *self.each
        )

    def lenient(self) -> Block:
        source = f"""
            for item in shuffled({self.items}):
                with suppress(Exception):
                    await {self.step("item")}"""
        return self.block(source, allows=tuple(self.items))

    def parallel(self, name: str = "") -> Block:
        step, items = self.step("item", name), f"shuffled({self.items})"
        if self.is_async:
            return self.block(f"await asyncio.gather(*({step} for item in {items}))", *self.each)
        source = f"with ThreadPoolExecutor() as pool:\n    list(pool.map(lambda item: {step}, {items}))"
        return self.block(source, *self.each)

    def limited(self) -> Block:
        """The step "limited" has a rate limit, so all branches but one have to wait."""
        return self.parallel("limited")

    def beside(self) -> Block:
        """One branch sleeps while the other is in a step."""
        step, sleep = self.step(self.first), f'task.sleep("{self.own}.pause", "10 seconds")'
        if self.is_async:
            source = f"""
                async def pause():
                    await asyncio.sleep(0.05)
                    await {sleep}
                await asyncio.gather({step}, pause())"""
        else:
            source = f"""
                with ThreadPoolExecutor() as pool:
                    paid = pool.submit(lambda: {step})
                    time.sleep(0.05)
                    {sleep}
                    paid.result()"""
        return self.block(source, (self.first,))

    def fallback(self) -> Block:
        card, invoice = f"{self.own}.card", f"{self.own}.invoice"
        source = f"""
            try:
                await {self.step(card)}
            except Exception:
                await {self.step(invoice, self.chance.choice(["", "invoice"]))}"""
        return self.block(source, (card, invoice))

    def reraise(self) -> Block:
        source = f"""
            try:
                await {self.step(self.first)}
            except Exception:
                await {self.step(self.second, self.own + "_sorry")}
                raise"""
        return self.block(source, (self.first,), allows=(self.second,))

    def retry(self) -> Block:
        source = f"""
            for tries_left in 2, 1, 0:
                try:
                    await {self.step(self.first, is_timed=self.chance.random() < 0.3)}
                    break
                except Exception:
                    if not tries_left:
                        raise"""
        return self.block(source, (self.first,))

    def sleep(self) -> Block:
        return self.block('await task.sleep("pause", "30 minutes")')

    def wait(self) -> Block:
        source = f"""
            try:
                await task.wait("{self.own}.ok", timeout="90 minutes")
            except TimeoutError:
                await {self.step(self.second)}
            else:
                await {self.step(self.first)}"""
        signals = ((f"{self.own}.ok", self.chance.randrange(5)),)
        return self.block(source, (self.first, self.second), signals=signals)

    def race(self) -> Block:
        """The second signal may come as well, after the handler has gone the way of the first."""
        if not self.is_async:
            return self.wait()
        names = [f"{self.own}.yes", f"{self.own}.no"]
        source = f"""
            yes, no = (asyncio.ensure_future(task.wait(name)) for name in {names})
            done, _ = await asyncio.wait([yes, no], return_when="FIRST_COMPLETED")
            yes.cancel(), no.cancel()
            (yes if yes in done else no).result()
            item = "{self.first}" if yes in done else "{self.second}"
            await {self.step("item")}"""
        self.chance.shuffle(names)
        turn = self.chance.randrange(3)
        signals = ((names[0], turn), (names[1], turn + 1))[: self.chance.randint(1, 2)]
        return self.block(source, (self.first, self.second), signals=signals)


def generate(seed: int) -> Case:
    chance = random.Random(seed)
    home, is_async = chance.choice([("queue", False), ("queue", True), ("sweep", False)])
    has_deploy = chance.random() < 0.35
    blocks = [
        replace(getattr(Writer(chance, kind, place, is_async, has_deploy), kind)(), places=(place, place))
        for place, kind in enumerate(chance.choices(KINDS[home], k=chance.randint(2, 4)))
    ]
    if has_deploy:
        _deploy(chance, blocks, is_async)

    answers = {}
    for block in blocks:
        for effect in block.effects:
            if block.kind == "beside":
                answers[effect] = ("slow",)
            elif chance.random() < (0.7 if effect.endswith("card") else 0.25):
                bad = ["503", "503", "503", "422", "500", "500", "garbage"]
                answers[effect] = tuple(chance.choices(bad, k=chance.choice([1, 1, 1, 2, 3])))
    if chance.random() < 0.2:
        answers["refund"] = (chance.choice(["503", "422", "500", "garbage"]),)

    faults = {}
    for turn in sorted(chance.sample([0, 0, 1, 2], chance.choice([0, 1, 1, 2]))):
        point = AFTERWARDS if chance.random() < 0.3 else chance.randrange(14)
        faults[turn] = Fault(point, chance.choice(MISHAPS[home]), is_killed=chance.random() < 0.6)
    remedy = "cancel" if chance.random() < 0.2 else "redrive"
    return Case(seed, home, is_async, tuple(blocks), answers, faults, chance.randint(1, 2), remedy)


def _deploy(chance: random.Random, blocks: list[Block], is_async: bool) -> None:
    """Add a call, remove one or move a block."""
    writer, place = Writer(chance, "single", len(blocks), is_async, True), chance.randrange(len(blocks)) - 0.5
    match chance.choice(["add", "remove", "move"]):
        case "add":
            blocks.append(replace(writer.single(), places=(None, place)))
        case "remove":
            writer.name = writer.own
            blocks.append(replace(writer.single(), places=(place, None)))
        case "move":
            blocks[-1] = replace(blocks[-1], places=(len(blocks), place))
