"""Serves `pg-mend web`, and does there what a visitor would."""

from contextlib import contextmanager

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
