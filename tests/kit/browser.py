"""A real Chromium that can reach nothing but what a test names."""

import os
import shutil
from contextlib import contextmanager

import pytest

# No name resolves, and the browser does none of its own errands.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def chromium():
    if (program := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the package chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visiting(browser, url):
    """Gives the page. In the end it must have asked for nothing outside `url`, and raised no error."""
    asked, errors = [], []
    with browser.new_context(offline=url.startswith("file:")) as context:
        page = context.new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.goto(url)
        yield page
    assert [one for one in asked if not one.startswith((url, "data:"))] == []
    assert errors == []


def picture_widths(page, selector):
    """As decoded: 0 for a picture that the browser cannot read."""
    return page.locator(selector).evaluate_all(
        "all => Promise.all(all.map(one => one.decode().then(() => one.naturalWidth, () => 0)))"
    )
