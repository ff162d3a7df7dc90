"""Tells a paging service the identity of a page, by which it folds repeats and closes the page."""

from typing import Any
from urllib.parse import quote

import requests
from apprise import NotifyBase
from apprise.plugins.jira import JIRA_API_LOOKUP
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

from ..rows import Row
from ._send import send

# Apprise's paging services, each with the attribute that it sends as an alert's identity, if it has one.
_IDENTITY = {
    "Amonit": "alias",
    "BetterStack": None,
    "FireHydrant": "dedup",
    "GoAlert": "dedup",
    "ILert": "dedup",
    "IncidentIO": "dedup",
    "Jira": "alias",
    "Opsgenie": "alias",
    "OpsiMate": "dedup",
    "PagerDuty": "dedup",
    "PagerTree": "thirdparty",
    "SIGNL4": "external_id",
    "Spike": None,
    "Splunk": "entity_id",
    "Squadcast": "dedup",
    "TeamPager": "dedup",
    "XMatters": None,
}
# These fold alerts across a whole account, so a page that escalates to another route would wake nobody.
_ACCOUNT_WIDE = ("Jira", "Opsgenie", "Splunk")
# Apprise closes only the alerts of these that it remembers having opened, so their API is called for it.
_ALERTS_API: dict[str, Any] = {"Jira": JIRA_API_LOOKUP, "Opsgenie": OPSGENIE_API_LOOKUP}


def _name(service: NotifyBase) -> str:
    return type(service).__name__.removeprefix("Notify")


def is_pager(service: NotifyBase) -> bool:
    return _name(service) in _IDENTITY


def takes_identity(service: NotifyBase) -> bool:
    return _IDENTITY.get(_name(service)) is not None


def send_page(service: NotifyBase, route: str, key: str, page: Row) -> bool:
    """Opens the alert `key` at the service, or closes it if the page is an all-clear."""
    name = _name(service)
    identity = f"{key}-{route}" if name in _ACCOUNT_WIDE and route != "default" else key
    setattr(service, str(_IDENTITY[name]), identity)
    if page["severity"] == "failure":
        return send(service, page)
    if name in _ALERTS_API:
        plugin: Any = service
        url = f"{_ALERTS_API[name][plugin.region_name]}/{quote(identity)}/close"
        payload = {"source": plugin.app_desc, "note": page["body"]}
        is_closed, _ = plugin._fetch(requests.post, url, payload, {"identifierType": "alias"})  # noqa: SLF001
        return bool(is_closed)
    # The URL's own action is for opening an alert, and is put back for the next page.
    opening = getattr(service, "action", None)
    vars(service)["action"] = "close" if name == "GoAlert" else "resolve"
    try:
        return send(service, page)
    finally:
        vars(service)["action"] = opening
