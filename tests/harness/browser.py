"""Chromium, for tests of pages."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.harness.system import find, program

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    """Chromium's headless shell renders as the full browser does, and opens a page at a fraction of the cost."""
    binary = find("chromium-headless-shell") or program("chromium", "chromium-headless-shell")
    only_this_machine = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        args = ["--disable-quic", "--disable-gpu", only_this_machine]
        yield playwright.chromium.launch(executable_path=binary, args=args)


@contextmanager
def watched_page(browser, url, *others, **options):
    """It fails its test on a script error, a 500, a breach of the content policy, or a request to another host."""
    trouble = []
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(60_000)
        allowed = (url, *others, "blob:", "data:")
        context.on("request", lambda request: request.url.startswith(allowed) or trouble.append(request.url))
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
        page.on("response", lambda response: response.status == 500 and trouble.append(response.url))
        yield page
    assert trouble == []


def click(where, name, role="link"):
    (target := where.get_by_role(role, name=name, exact=True)).click()
    target.page.wait_for_load_state("domcontentloaded")  # A new page shows before its deferred scripts have run.


def answer(page, button, **fields):
    """Fill in the dialog's fields, by their names, and press its button. Returns the dialog."""
    dialog = page.locator("#dialog")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        if isinstance(value, bool):
            field.set_checked(value)
        else:
            field.select_option(value) if field.evaluate("e => e.tagName") == "SELECT" else field.fill(value)
    click(dialog, button, "button")
    return dialog


def told(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)
    page.wait_for_load_state("domcontentloaded")
