"""Sends one message to one of Apprise's services, as plain text that fits it."""

import re

from apprise import Apprise, NotifyBase, NotifyFormat, NotifyType
from apprise.conversion import convert_between

from ..rows import Row


def send(service: NotifyBase, alert: Row) -> bool:
    """Cuts the body from its end until it fits, but keeps a last line that is a command or a link."""
    # Apprise passes @everyone on as a mention. A zero-width space makes it text; addresses are spared.
    title, body = (re.sub(r"\B@|@(?=everyone|here)", "@\u200b", alert[part]) for part in ("title", "body"))
    title = title[: min(service.title_maxlen or 250, service.body_maxlen // 3)]
    kept, command = re.findall(r"(?s)(.*?)(\npg-mend [^\n]*|\nhttps?://\S{1,540})?\Z", body)[0]
    while kept and not _fits(service, f"{title}\n{body}"):
        kept = kept.rpartition("\n")[0] or kept[: len(kept) * 19 // 20]
        body = f"{kept} ...{command}"
    return bool(Apprise(service).notify(body, title, NotifyType(alert["severity"]), NotifyFormat.TEXT))


def _fits(service: NotifyBase, text: str) -> bool:
    """Counts bytes, since services differ on what a character is, and leaves room for the title's markup."""
    form = service.resolve_format(NotifyFormat.TEXT)
    escaped = service.dialect_convert(convert_between(NotifyFormat.TEXT, form, text), form)
    has_room = len(escaped.encode()) + 16 <= service.body_maxlen
    return has_room and not 0 < service.body_max_line_count < text.count("\n")
