"""Delivers the queue mend.alerts through Apprise."""

import logging
import os
import re
from collections import defaultdict
from pathlib import Path

from apprise import Apprise, AppriseConfig, LogCapture, NotifyBase, NotifyFormat, NotifyType, logger
from apprise.conversion import convert_between

from ..client import Client
from ..rows import Row

_PREFIX = "PG_MEND_NOTIFY_"
# Paging services get only failures. Others would open an incident there, or close one that is not over.
_PAGERS = "PagerDuty|PagerTree|Opsgenie|Jira|Splunk|Spike|SIGNL4|Squadcast|ILert|GoAlert|IncidentIO"
_PAGERS += "|FireHydrant|BetterStack|OpsiMate"


def load_routes(config: Path | None) -> dict[str, Apprise]:
    """The services of each route, from PG_MEND_NOTIFY_<ROUTE> and the tags of an Apprise file."""
    routes: dict[str, Apprise] = defaultdict(Apprise)
    logger.disabled = True  # Apprise would log a URL that it cannot parse, credentials and all
    given = {name: urls for name, urls in os.environ.items() if name.startswith(_PREFIX) and urls}
    bad = [name for name, urls in given.items() if not routes[_route(name.removeprefix(_PREFIX))].add(urls)]
    logger.disabled = False
    if bad:
        raise ValueError(f"{bad[0]} is not a list of Apprise URLs")
    if config:
        for service in _read(config):
            for tag in service.tags or ["default"]:
                routes[_route(str(tag))].add(service)
    if not routes:
        raise ValueError(f"nowhere to send alerts: set {_PREFIX}DEFAULT to an Apprise URL, or give --config")
    for name, service in ((route, one) for route in routes for one in routes[route]):
        # Apprise reports success for these, though it opens no alert and may make no request.
        action = getattr(service, "action", None)
        action = getattr(service, "mapping", {}).get(NotifyType.FAILURE) if action == "map" else action
        if action in ("note", "acknowledge", "close", "delete", "resolve"):
            raise ValueError(f"route {name} would open no alert, since its action is {action}")
    return dict(routes)


def _read(config: Path) -> list[NotifyBase]:
    """Apprise skips an entry that it cannot use, and says so only in its log, which may quote credentials."""
    logger.propagate = False
    with LogCapture(level=logging.DEBUG, fmt="%(levelname)s %(message)s") as log:
        services, logged = list(Apprise(AppriseConfig(str(config)))), log.getvalue()
    logger.propagate = True
    if place := re.search(
        r"(?m)^(?:ERROR|WARNING|DEBUG \w+ URL) .*?(?:on (line (\d+))|(entry #\d+))", logged
    ):
        line = config.read_text("utf-8").split("\n")[int(place[2]) - 1] if place[2] else ""
        route = "".join(f" (route {tags})" for tags in re.findall(r"^\s*([\w, -]+?)\s*=.*/", line))
        raise ValueError(f"{config}, {place[1] or place[3]}{route}, is not an Apprise URL")
    if not services or re.search("(?m)^(ERROR|WARNING Failed|DEBUG Recursion)", logged):
        raise ValueError(f"{config} holds no Apprise URL, or an entry or include that Apprise cannot use")
    return services


def deliver(client: Client, routes: dict[str, Apprise], digest_above: int | None = None) -> list[Row]:
    """Send the alerts that are due, and return a row for each message."""
    sent = []
    client.call("check_poller")
    for alert in client.call("claim_alerts", digest_above=digest_above, worker="pg-mend notify"):
        alert["severity"] = client.value("alert_severity", kind=alert["kind"] or "")
        recipients = [alert["owner"] if alert["target"] == "owner" else None, alert["target"], "default"]
        route = next((_route(name) for name in recipients if name and _route(name) in routes), None)
        # These errors are stored, so they name the route and never its URL.
        if route is None:
            error = f"no route for target {alert['target']}"
        elif False not in [_send(service, alert) for service in routes[route]]:
            error = None
        else:
            error = f"delivery to route {route} failed"
        leases = {"task_ids": alert["task_ids"], "tokens": alert["tokens"]}
        if error:
            client.call("fail_many", **leases, messages=[error] * len(alert["tokens"]))
        else:
            client.call("complete_many", **leases)
        sent.append({"title": alert["title"], "route": route, "alerts": len(alert["tokens"]), "error": error})
    return sent


def _send(service: NotifyBase, alert: Row) -> bool:
    """Cuts the body from its end until it fits, but keeps a last line that is a pg-mend command."""
    if alert["severity"] != "failure" and re.fullmatch(f"Notify({_PAGERS})", type(service).__name__):
        return True
    # Apprise passes @everyone on as a mention. A zero-width space makes it text; addresses are spared.
    title, body = (re.sub(r"\B@|@(?=everyone|here)", "@\u200b", alert[part]) for part in ("title", "body"))
    title = title[: min(service.title_maxlen or 250, service.body_maxlen // 3)]
    kept, command = re.findall(r"(?s)(.*?)(\npg-mend [^\n]*)?\Z", body)[0]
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


def _route(name: str) -> str:
    return re.sub(r"\W", "_", name.lower())
