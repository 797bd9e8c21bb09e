"""The page, in a real Chromium, against a real server and broker."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from doorstep.local.process import free_port
from tests.hotspot_records import CELL, Feed

FLAGS = [
    "--disable-gpu", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
]  # fmt: skip
MARKUP = "<img src=x id=injected>"
TOKEN = "a-token-for-the-tests"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it throws, breaks its CSP or asks another host."""
    context = browser.new_context(viewport={"width": 1000, "height": 640}, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    faults = []

    def open_page(client, path="/", before=""):
        home = str(client.base_url)
        page = context.new_page()
        page.add_init_script(before)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: home in sent.url or faults.append(sent.url))
        page.goto(home + path)
        return page

    yield open_page
    context.close()
    assert faults == []


def test_an_address_is_completed_and_checked_by_keyboard(serve, visit):
    client = serve()
    wanted = [each["text"] for each in client.get("/v1/complete?q=25 m").json()["suggestions"]]
    record = client.post("/v1/enrich", json={"address": wanted[1]}).json()
    page = visit(client)
    expect(page.locator("#feed")).to_have_text("No broker")

    page.keyboard.type("25 m")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(wanted)
    page.keyboard.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("listbox")).to_be_visible()
    for key in ("ArrowUp", "ArrowDown", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_have_text(wanted[1])
    page.keyboard.press("Enter")

    expect(page.locator("#result h3")).to_have_text(record["standardized"])
    expect(page.locator("#result .badge").first).to_have_text(record["verdict"])
    expect(page.locator("#result")).to_contain_text(f"± {record['geocode']['radius_m']:,} m")
    expect(page.locator(".door")).to_be_in_viewport()

    page.fill("#address", f"{MARKUP}, " + wanted[1].replace("Manchester", "Manchestr"))
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_contain_text("Manchestr → Manchester")
    page.fill("#address", f"{MARKUP}, 25 m")
    expect(page.locator("#suggestions li").first).to_contain_text(MARKUP)
    assert page.locator("#injected").count() == 0


def test_the_map_follows_the_topics_and_explains_a_cell(serve, visit, kafka):
    feed = Feed(kafka.address)
    feed.hotspot(orders=40, words=("elm", MARKUP))
    feed.hotspot(window="7d", orders=700)
    page = visit(serve(feed.connection, feed.topics, notice=MARKUP, tile_attribution=MARKUP))
    expect(page.locator("#legend")).to_contain_text("last 24h")
    expect(page.locator("#alerts")).to_have_text("None.")
    expect(page.locator(".cell-name")).to_have_text("Elm")

    # The only cell is in the middle. It takes clicks once the map's worker has drawn it.
    for _ in range(120):
        page.locator("#map canvas").click()
        if page.locator("#cell").is_visible():
            break
        page.wait_for_timeout(250)
    expect(page.locator("#cell")).to_contain_text(re.compile(f"40 orders.*Elm<img.*{CELL}"))

    feed.hotspot(version=2, orders=41, lost=14)
    feed.alert(words=("birch", MARKUP))
    expect(page.locator("#alerts")).to_contain_text("14 in 24h, where 1 is normal")
    expect(page.locator("#alerts")).to_contain_text("0.4 km across")
    expect(page.locator("#cell")).to_contain_text(re.compile("41 orders.*Birch"))
    expect(page.locator(".alert-pin")).to_have_text("14 lost in 24h")
    assert page.locator("#injected").count() == 0

    page.select_option("#window", "7d")
    page.select_option("#label", "damaged")
    expect(page.locator("#legend")).to_contain_text("“damaged” per delivery, last 7d")
    expect(page.locator("#cell")).to_contain_text("700 orders")
    feed.alert(state="cleared")
    expect(page.locator("#alerts")).to_have_text("None.")


def test_the_page_asks_for_the_token_and_works_without_webgl(serve, visit):
    no_webgl = "HTMLCanvasElement.prototype.getContext = () => null"
    page = visit(serve(token=TOKEN), before=no_webgl)
    for token in ("not-the-right-token", TOKEN):
        expect(page.locator("#token")).to_be_visible()
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator("#token-hint")).to_have_text("That token was refused.")
    expect(page.locator("#map-message")).to_contain_text("no WebGL")
    page.fill("#address", "25 m")
    page.locator("#suggestions li").first.click()
    expect(page.locator("#result h3")).to_contain_text("Manchester")


def test_tiles_come_from_the_url_that_was_set(serve, browser):
    """The browser's request is answered here, so none leaves it."""
    tiles = f"http://127.0.0.1:{free_port()}"
    client = serve(tile_url=tiles + "/{z}/{x}/{y}.png", tile_attribution="© Someone")
    with browser.new_context(viewport={"width": 900, "height": 400}) as context:
        context.route(f"{tiles}/**", lambda route: route.fulfill(status=204))
        page = context.new_page()
        with page.expect_response(re.compile(rf"{tiles}/\d+/\d+/\d+\.png"), timeout=60_000):
            page.goto(str(client.base_url))
        expect(page.locator("#attribution")).to_have_text("© Someone")


def test_the_api_documentation_loads_from_the_package(serve, visit):
    page = visit(serve(), "/docs")
    page.get_by_text("/v1/enrich/batch").click()
    expect(page.locator(".opblock-body")).to_contain_text("addresses")
