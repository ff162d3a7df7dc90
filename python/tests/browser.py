"""Serves `pg-mend web`, and does there what a visitor would."""

import html
import re
from contextlib import contextmanager

from werkzeug.test import Client as WsgiClient

from pg_mend.web import create_app
from pg_mend.web._server import _require_sign_in
from programs import PG_MEND, running


@contextmanager
def served(db, *options, **variables):
    """Yields the URL that the command printed."""
    with running(db, PG_MEND, "web", "--port", 0, *options, **variables) as process:
        yield process.stdout.readline().strip()


def root_of(url):
    return url.split("?")[0].rstrip("/")


def text_of(page):
    return " ".join(page.locator("main").inner_text().split())


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def press(page, name):
    page.get_by_role("button", name=name).click()
    page.wait_for_load_state()


class Visitor:
    """Reads the page and sends its forms with no browser and no server, which is far quicker."""

    def __init__(self, dsn, *, sign_in=False):
        app = create_app(dsn, secret_key="k")
        if sign_in:
            _require_sign_in(app, dsn)
        self.site = WsgiClient(app)

    def _read(self, answer):
        self.status, self.source = answer.status_code, answer.text
        main = re.search(r"(?s)<p id=.stale.*?</p>(.*)</main>", answer.text)[1]
        return " ".join(html.unescape(re.sub("<[^>]*>", "", main)).split())

    def get(self, path):
        return self._read(self.site.get(path))

    def links(self):
        return {html.unescape(link) for link in re.findall(r'<a [^>]*href="(/[^"]*)', self.source)}

    def form(self, path):
        """Opens a form, and returns the function that sends it."""
        self.asked = self.get(path)
        form = re.search(r'(?s)<form[^>]*"post"(?: action="([^"]*)")?>(.*?)</form>', self.source)
        fields, to = dict(re.findall(r'name="(\w+)" value="([^"]*)', form[2])), html.unescape(form[1] or path)

        def send(*, is_followed=True, **more):
            answer = self.site.post(to, data=fields | more, follow_redirects=is_followed)
            return is_followed and self._read(answer)

        return send
