"""Delivers the queue mend.alerts through Apprise."""

import logging
import os
import re
from collections import defaultdict
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

from apprise import Apprise, AppriseConfig, LogCapture, NotifyBase, NotifyType, logger

from ..client import Client
from ..client._client import executor_of
from ..client._masking import target_in_words
from ..client._sync import run_sync
from ..rows import Row
from ._pagers import is_pager, send_page, takes_identity
from ._send import send

_PREFIX = "PG_MEND_NOTIFY_"
_READERS = """
select owner as name from mend.queues where owner is not null
union select owner from mend.dead_letters where owner is not null
union select jsonb_array_elements_text(fields -> 'targets') from mend.settings where kind = 'escalation'"""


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
        action = getattr(service, "status", None) or action
        if re.match("(?i)note|info|acknowledge|close|delete|resolve|recovery", str(action)):
            raise ValueError(f"route {name} would open no alert, since its action is {action}")
    return dict(routes)


def _read(config: Path) -> list[NotifyBase]:
    """Apprise skips an entry that it cannot use, and says so only in its log, which may quote credentials."""
    logger.propagate = False
    with LogCapture(level=logging.DEBUG, fmt="%(levelname)s %(message)s") as log:
        services, logged = list(Apprise(AppriseConfig(str(config)))), log.getvalue()
    logger.propagate = True
    if place := re.search(r"(?m)^DEBUG YAML Exception.* on (line \d+)", logged):
        raise ValueError(f"{config}, {place[1]}, is not valid YAML")
    if place := re.search(
        r"(?m)^(?:ERROR|WARNING|DEBUG \w+ URL) .*?(?:on (line (\d+))|(entry #\d+))", logged
    ):
        line = config.read_text("utf-8").split("\n")[int(place[2]) - 1] if place[2] else ""
        route = "".join(f" (route {tags})" for tags in re.findall(r"^\s*([\w, -]+?)\s*=.*/", line))
        raise ValueError(f"{config}, {place[1] or place[3]}{route}, is not an Apprise URL")
    if not services or re.search("(?m)^(ERROR|WARNING Failed|DEBUG Recursion)", logged):
        raise ValueError(f"{config} holds no Apprise URL, or an entry or include that Apprise cannot use")
    return services


def unused_routes(client: Client, routes: dict[str, Apprise]) -> list[str]:
    """A warning for each route that nothing takes. It is no error, since its target may be set later."""
    if not (named := routes.keys() - {"default", "owner"}):
        return []
    readers = {_route(row["name"]): row["name"] for row in run_sync(executor_of(client).query(_READERS, {}))}
    warnings = []
    for route in sorted(named - readers.keys()):
        near = get_close_matches(route, readers.keys() - routes.keys(), 1)
        advice = "".join(f" Was it meant for {readers[name]}, which has no route?" for name in near)
        warnings.append(f"route {route} is named after no target or owner, so no alert takes it.{advice}")
    return warnings


def deliver(client: Client, routes: dict[str, Apprise], digest_above: int | None = None) -> list[Row]:
    """Send the alerts that are due, and return a row for each message."""
    sent = []
    client.call("check_poller")
    for message in client.call("claim_alerts", digest_above=digest_above, worker="pg-mend notify"):
        message["severity"] = client.value("alert_severity", kind=message["kind"] or "")
        recipients = [
            message["owner"] if message["target"] == "owner" else None,
            message["target"],
            "default",
        ]
        route = next((_route(name) for name in recipients if name and _route(name) in routes), None)
        services = list(routes[route]) if route else []
        pages = _pages_in(client, message) if any(map(takes_identity, services)) else {}
        reached = [_deliver_to(service, str(route), message, pages) for service in services]
        # These errors are stored, so they name the route and never its URL.
        target = target_in_words(message["target"])
        problem = f"delivery to route {route} failed" if route else f"no route for target {target}"
        error = None if _report(client, message, reached, problem) else problem
        sent.append(
            {"title": message["title"], "route": route, "alerts": len(message["tokens"]), "error": error}
        )
    return sent


def _pages_in(client: Client, message: Row) -> dict[str, Row]:
    """The pages of a message, by their identity."""
    pages = client.call("pages_in", **{part: message[part] for part in ("task_ids", "title", "body")})
    return {page["page_key"]: message | page for page in pages}


def _deliver_to(service: NotifyBase, route: str, message: Row, pages: dict[str, Row]) -> set[int]:
    """Returns the alerts that the service has taken, or has no use for."""
    if takes_identity(service) and message["severity"] != "info":
        # The first failure ends it, since a service that is down would keep each page waiting for a timeout.
        taken = takewhile(lambda key: send_page(service, route, key, pages[key]), pages)
        return {task_id for key in taken for task_id in pages[key]["task_ids"]}
    # A reminder, or an all-clear that cannot say what it closes, would wake someone.
    is_withheld = is_pager(service) and message["severity"] != "failure"
    return set(message["task_ids"]) if is_withheld or send(service, message) else set()


def _report(client: Client, message: Row, reached: list[set[int]], problem: str) -> bool:
    """Completes the alerts that reached every service and fails the rest. Returns whether none failed."""
    leases: dict[str | None, dict[int, int]] = defaultdict(dict)
    for task_id, token in zip(message["task_ids"], message["tokens"], strict=True):
        took_it = [task_id in ids for ids in reached]
        # The code partly_delivered tells pg_mend that the page is open somewhere, and needs its all-clear.
        leases[None if not any(took_it) else "done" if all(took_it) else "partly_delivered"][task_id] = token
    if done := leases.pop("done", None):
        client.call("complete_many", task_ids=list(done), tokens=list(done.values()))
    for code, failed in leases.items():
        messages = [problem] * len(failed)
        client.call(
            "fail_many", task_ids=list(failed), tokens=list(failed.values()), messages=messages, code=code
        )
    return not leases


def _route(name: str) -> str:
    return re.sub(r"\W", "_", name.lower())
