"""Keeps secrets out of the refusals that the command prints."""

import re
from collections.abc import Iterable

# The part of a URL after its scheme, the value of a setting, and a long word that mixes letters with digits.
_MAY_BE_SECRET = re.compile(r"(?<=://)\S+|(?<=\w=)\S+|\S*(?=[a-z]*[0-9])(?=[0-9]*[a-z])[a-z0-9]{14}\S*", re.I)


def refusal(message: str, arguments: Iterable[str]) -> str:
    """`message`, with no more of each argument than one short line, less whatever may be a secret.

    A refusal may come before there is a database to ask, so this cannot use `mend.mask`, and hides more.
    """
    values = {re.sub(r"^--[\w-]+=", "", argument) for argument in arguments}
    for value in sorted(values, key=len, reverse=True):
        line = _MAY_BE_SECRET.sub("***", value[:300].partition("\n")[0])[:200]
        shown = line + "..." * (len(value) > 200 or "\n" in value)
        if shown != value:
            message = message.replace(value, shown).replace(repr(value)[1:-1], shown)
    return message
