"""One Chromium. Any script error, breach of the policy or outside request fails a test."""

from urllib.parse import urlsplit

import pytest

from tests.support.page import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    problems = []

    def watch(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            problems.append(request.url)

    def read_console(line):
        if line.type == "error" and "Failed to load resource" not in line.text:
            problems.append(line.text)

    def tab(**options):
        page = browser.new_page(**options)
        page.set_default_timeout(60_000)
        page.on("request", watch)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("console", read_console)
        return page

    yield tab
    for context in browser.contexts:
        context.close()
    assert problems == []
