"""Draws docs/web.png: the first screen of `pg-mend demo --web`."""

import shutil

from playwright.sync_api import sync_playwright

import harness
from browser import served
from pg_mend.cli._demo_web import open_shop

if __name__ == "__main__":
    with harness.server() as cluster, sync_playwright() as playwright:
        db = harness.create_database(cluster, "shop")
        with db.connect() as conn:
            open_shop(conn)
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = chromium.new_page(viewport={"width": 1200, "height": 800})
        with served(db) as url:
            page.goto(url)
            page.screenshot(path=harness.ROOT / "docs" / "web.png")
