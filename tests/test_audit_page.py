"""Tests the page from `audit --html` in a real browser. UPDATE_SNAPSHOTS=1 also retakes the screenshot in the docs."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.estates import STANDARD, estate
from support.needs import require
from support.programs import NOWHERE, ROOT, cli
from support.worlds import offline_files

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
BILL = ROOT / "examples" / "bill.csv"


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield running
        running.close()


@pytest.fixture
def audited(browser, tmp_path):
    """Yields a function that runs an audit and opens its HTML page.

    The test fails if the page requests any other URL or logs an error.
    """
    page, troubles, path = browser.new_page(viewport={"width": 1280, "height": 1000}), [], tmp_path / "audit.html"
    page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)

    def open_it(*arguments):
        report = json.loads(cli("audit", "--json", "--html", path, *arguments, env=NOWHERE).stdout)
        page.goto(path.as_uri())
        return page, report

    yield open_it
    page.close()
    assert troubles == []


def column(page, title, listing="#findings"):
    """Returns the texts in one column of a listing, without their small print."""
    number = page.locator(f"{listing} th").all_text_contents().index(title) + 1
    cells = page.locator(f"{listing} td:nth-child({number})")
    return cells.evaluate_all("cells => cells.map(cell => cell.firstChild?.textContent ?? '')")


def test_the_page_shows_what_the_json_says(audited, tmp_path):
    (tmp_path / "account.json").write_text(json.dumps(estate(800)))
    page, report = audited("--rules", STANDARD, "--offline", tmp_path / "account.json")
    expect(page.locator(".headlines")).to_contain_text(f"{report['compliant']} of 800 resources are compliant")
    assert page.locator("h2").all_text_contents() == ["Resources", "Findings", "Evidence of backups"]
    assert page.locator(".charts h3").all_text_contents() == ["By account", "By type", "By key", "Backups"]
    bar = page.locator(".bars tr", has_text="111122223333")
    drawn = bar.locator(".compliant").bounding_box()["width"] / bar.locator("svg").bounding_box()["width"]
    assert drawn == pytest.approx(report["compliant"] / 800, abs=0.01)
    assert column(page, "Resource") == [each["id"] for each in report["findings"][:50]]
    for answer, ok in (("yes", True), ("no", False)):
        page.locator("#evidence").get_by_label("Passes").select_option(answer)
        wanted = [(each["id"], each["time"]) for each in report["backups"]["evidence"] if each["ok"] == ok]
        shown = zip(column(page, "Resource", "#evidence"), column(page, "Time", "#evidence"), strict=True)
        assert list(shown) == wanted[:50]


def test_money_comes_first_then_what_to_fix_then_the_trend(audited, tmp_path):
    _, now = audited("--demo", "--costs", BILL)
    baselines = []
    for month, compliant in ((10, 0), (11, 600)):
        findings = [*now["findings"][1:], now["findings"][0] | {"id": "old-logs"}]
        spend = now["spend"] | {"compliant": compliant}
        path = tmp_path / f"{month}.json"
        path.write_text(json.dumps(now | {"time": f"2026-{month}-01T09:00:00Z", "findings": findings, "spend": spend}))
        baselines += ["--baseline", path]
    page, _ = audited("--demo", "--costs", BILL, *baselines)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        page.screenshot(path=ROOT / "docs" / "audit.png")
    assert page.locator("h2").all_text_contents()[:4] == [
        "Spend in November 2026",
        "Fix first",
        "Progress",
        "Resources",
    ]
    assert page.locator(".figures b").all_text_contents() == ["$11,585", "8%", "47%"]
    assert column(page, "Cost", "#fix-first") == ["$2,052", "$165", "$3.12"]
    expect(page.locator("#progress")).to_contain_text("1 fixed and 1 new")
    assert page.locator(".trend .of-spend text").all_text_contents() == ["0%", "5%", "8%"]
    assert column(page, "Resource", "#fixed") == ["old-logs"]
    page.get_by_role("button", name="Cost").click()
    assert column(page, "Cost") == ["$3.12", "$165", "$165", "$165", "$1,288", "$2,052", "$3,310"]
    page.locator("#findings").get_by_label("New").select_option("yes")
    assert column(page, "Resource") == [now["findings"][0]["id"]]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_large_page_can_be_paged_sorted_filtered_and_printed(audited, tmp_path):
    table = "resources: [{name: a, types: sqs, require_tags: {A: x, B: x, C: x, D: x, E: x}}]"
    queues = {f"queue-{number}": {"tags": {"A": f"value{number}."}} for number in range(20_000)}
    page, _ = audited(*offline_files(tmp_path, table, resources={"sqs": queues}))
    count = page.get_by_role("status")
    page.get_by_role("button", name="Next").click()
    expect(count).to_have_text("51 to 100 of 100000")
    for first in ("queue-0", "queue-19999"):
        page.get_by_role("button", name="Resource").click()
        assert column(page, "Resource")[0] == first
    printing = "dispatchEvent(new Event('beforeprint')), document.querySelector('[role=status]').textContent"
    assert page.evaluate(printing) == "1 to 2000 of 100000"
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    expect(count).to_have_text("1 to 50 of 100000")
    page.get_by_label("Problem").select_option("wrong value")
    expect(count).to_have_text("1 to 50 of 20000, filtered from 100000")
    page.get_by_label("Search").fill("VALUE77. sqs")
    assert column(page, "Resource") == ["queue-77"]
    assert page.pdf().startswith(b"%PDF")
    page.get_by_label("Search").fill("nothing-has-this")
    expect(count).to_have_text("0 of 0, filtered from 100000")


def test_peoples_tags_stay_text(audited, tmp_path):
    text = "</script><!--<script><img src=x onerror=\"document.title='lost'\">&amp;"
    table = "resources: [{name: a, types: ec2:volume, require_tags: {Env: x}}]"
    volumes = {"vol-0a1b2c3d4e5f60718": {"tags": {"Env": text, "Name": text}}}
    files = offline_files(tmp_path, table, resources={"ec2:volume": volumes})
    page, _ = audited("--group-by", "tags.Env", "--costs", BILL, *files)
    assert column(page, "Detail") == [f"the value is `{text}`, not `x`"]
    assert column(page, "Resource") == column(page, "Resource", "#fix-first") == [text]
    assert text in page.locator(".bars th").all_text_contents()
    assert page.locator("img").count() == 0
