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
ROWS = "#table tbody tr"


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


def column(page, number):
    return page.locator(f"{ROWS} td:nth-child({number})").all_text_contents()


def test_the_page_shows_what_the_json_says(audited, tmp_path):
    (tmp_path / "account.json").write_text(json.dumps(estate(800)))
    page, report = audited("--rules", STANDARD, "--offline", tmp_path / "account.json")
    expect(page.locator(".headlines")).to_contain_text(f"{report['compliant']} of 800 resources are compliant")
    assert page.locator(".charts h2").all_text_contents() == ["By account", "By type", "By key", "Backups"]
    bar = page.locator(".bars tr", has_text="111122223333")
    drawn = bar.locator(".compliant").bounding_box()["width"] / bar.locator("svg").bounding_box()["width"]
    assert drawn == pytest.approx(report["compliant"] / 800, abs=0.01)
    assert column(page, 4) == [each["id"] for each in report["findings"][:100]]
    if os.environ.get("UPDATE_SNAPSHOTS"):
        page.screenshot(path=ROOT / "docs" / "audit.png")


def test_fifty_thousand_findings_can_be_paged_sorted_filtered_and_printed(audited, tmp_path):
    table = "resources: [{name: a, types: sqs, require_tags: {A: x, B: x, C: x, D: x, E: x}}]"
    queues = {f"queue-{number}": {"tags": {"A": f"value{number}."}} for number in range(10_000)}
    page, _ = audited(*offline_files(tmp_path, table, resources={"sqs": queues}))
    count = page.locator("#count")
    page.get_by_role("button", name="Next").click()
    expect(count).to_have_text("101 to 200 of 50000")
    for first in ("queue-0", "queue-9999"):
        page.get_by_role("button", name="Resource").click()
        assert column(page, 4)[0] == first
    page.evaluate(
        "addEventListener('beforeprint', () => window.printed = document.getElementById('count').textContent)"
    )
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("window.printed") == "1 to 2000 of 50000"
    page.get_by_label("Problem").select_option("wrong_value")
    expect(count).to_have_text("1 to 100 of 10000, filtered from 50000")
    page.get_by_label("Search").fill("VALUE77.")
    assert column(page, 4) == ["queue-77"]


def test_peoples_tags_stay_text(audited, tmp_path):
    text = "</script><!--<script><img src=x onerror=\"document.title='lost'\">&amp;"
    table = "resources: [{name: a, types: ec2:volume, require_tags: {Env: x}}]"
    files = offline_files(tmp_path, table, resources={"ec2:volume": {"vol-00000001": {"tags": {"Env": text}}}})
    page, _ = audited("--group-by", "tags.Env", *files)
    assert column(page, 8) == [f"the value is `{text}`, not `x`"]
    assert text in page.locator(".bars th").all_text_contents()
    assert page.locator("img").count() == 0
