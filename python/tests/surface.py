"""A public surface is a set of named facts. A later release may add facts, and must keep the rest."""

Facts = dict[str, object]

# The changes that were decided on, as (before, after).
AGREED = {"mend.poll: default of max_tasks": ("10000", "NULL::integer")}


class Required(frozenset):
    """The arguments that a caller must pass. There may come to be fewer."""


def breaches(released: Facts, now: Facts) -> dict[str, str]:
    """What became of each fact that no longer holds."""
    found = {}
    for name, was in released.items():
        if name not in now:
            found[name] = f"was {was}, and is gone"
        elif isinstance(was, Required):
            if more := now[name] - was:
                found[name] = f"now also {', '.join(sorted(more))}"
        elif now[name] != was and AGREED.get(name) != (was, now[name]):
            found[name] = f"was {was}, and is {now[name]}"
    return found
