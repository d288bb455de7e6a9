"""The dashboard in Chromium, against a running daemon."""

import json
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from support.outputs import select_significant
from support.processes import get_triggers, requires_chromium, run_muse, start_daemon, wait_for_replay_triggers
from support.strain import ET_DETECTORS

TOKEN = "s3+cret"  # "+" must not be decoded as a space in the URL fragment
pytestmark = requires_chromium
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def open_page(browser, client, relative_url="", viewport_width=1440):
    """Yield a page. Fails on exit if there was a script error or a request to another origin."""
    origin, script_errors, request_urls = str(client.base_url.join("/")), [], []
    with browser.new_context(viewport={"width": viewport_width, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: script_errors.append(error))
        page.on("request", lambda request: request_urls.append(request.url))
        page.goto(origin + relative_url)
        yield page
    assert script_errors == []
    assert [url for url in request_urls if not url.startswith((origin, "data:", "blob:"))] == []


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A daemon that has replayed 900 s, which gives more than one page of triggers."""
    directory = tmp_path_factory.mktemp("dashboard")
    run_muse("simulate", "--output", directory / "frames", "--duration", 900, "--injections", 3, "--snr", 40)
    with start_daemon("run", "frames", "--slides", 0, "--stride", 16, cwd=directory) as (_, client):
        wait_for_replay_triggers(client)
        yield client


@pytest.fixture(scope="module")
def triggers(client):
    return get_triggers(client, order="newest")


@pytest.fixture(scope="module")
def newest_significant(triggers):
    return select_significant(triggers)[0]


@pytest.fixture
def page(browser, client):
    with open_page(browser, client) as page:
        yield page


@pytest.fixture
def token_daemon(tmp_path, monkeypatch):
    """The process and client of a daemon that requires TOKEN and watches the empty `tmp_path / "frames"`."""
    monkeypatch.setenv("MUSE_TOKEN", TOKEN)
    (tmp_path / "frames").mkdir()
    with start_daemon("run", "--watch", "frames", "--model", "et-2l-45", cwd=tmp_path) as daemon:
        yield daemon


def expect_table_rows(page, triggers):
    expected_times = [trigger["utc"][:21].replace("T", " ") for trigger in triggers]
    expect(page.locator("#trigger-table tbody a")).to_have_text(expected_times)


def submit_field(page, name, value):
    page.fill(f"[name={name}]", value)
    page.press(f"[name={name}]", "Enter")


def test_status_indicators_show_the_state_and_the_newest_significant_trigger(page, newest_significant):
    expect(page.locator("#search-status h1")).to_have_text("Replay finished")
    expect(page.locator("#alert-status")).to_contain_text(newest_significant["utc"][11:19])


def test_live_view_draws_every_chart(page):
    expect(page.locator("#spectrograms b")).to_have_text(ET_DETECTORS)
    expect(page.locator("#spectrograms image")).to_have_count(2)
    expect(page.locator("#asd-chart :is(.detector-0, .detector-1)")).to_have_count(2)
    expect(page.locator("#score-chart .reference-line")).to_have_count(1)
    expect(page.locator("#rate-chart .bars")).to_be_visible()


def test_table_is_paginated(page, triggers):
    expect_table_rows(page, triggers[:10])
    page.click("#older-button")
    expect_table_rows(page, triggers[10:20])
    page.click("#newer-button")
    expect_table_rows(page, triggers[:10])


def test_table_is_filtered_by_false_alarm_rate_and_time(page, triggers):
    significant = select_significant(triggers)
    expect_table_rows(page, triggers[:10])
    page.click("#older-button")  # a filter must reset the cursor
    page.select_option("[name=min-ifar]", "significant")
    expect_table_rows(page, significant)
    expect(page.locator("#trigger-table tr.significant")).to_have_count(3)
    page.fill("[name=start]", significant[1]["utc"])
    page.press("[name=start]", "Tab")
    expect_table_rows(page, significant[:2])


def test_alert_indicator_links_to_the_trigger_view(page, newest_significant):
    page.click("#alert-status a")
    utc = newest_significant["utc"][:23].replace("T", " ")
    expect(page.locator("#trigger-view h1")).to_have_text(f"Significant: {utc} UTC")
    expect(page.locator("#trigger-view")).to_contain_text("The false-alarm rate is")
    expect(page.locator("#trigger-view image")).to_have_count(3)
    expect(page.locator("#trigger-view .broadband")).to_have_count(2)


def test_trigger_view_downloads_files(page, newest_significant):
    def download_file(button_name):
        with page.expect_download() as download:
            page.get_by_role("button", name=button_name).click()
        return download.value.path().read_bytes()

    page.click("#alert-status a")
    assert json.loads(download_file("Trigger (JSON)")) == newest_significant
    assert download_file("Strain and PSDs (HDF5)").startswith(b"\x89HDF")


def test_unknown_trigger_id_is_reported(browser, client):
    with open_page(browser, client, "#trigger/unknown") as page:
        expect(page.locator("#trigger-view h1")).to_have_text("Trigger not found")


@pytest.mark.parametrize(
    ("time_template", "expected_text"),
    [
        pytest.param("{utc}", "above θ*", id="utc"),
        pytest.param("{gps_time}", "The search was active", id="gps"),
        pytest.param("1000000000", "The search was inactive", id="outside the data"),
        pytest.param("<img src=x>", "<img src=x>", id="markup is escaped"),
    ],
)
def test_lookback_form_shows_the_result(page, newest_significant, time_template, expected_text):
    submit_field(page, "time", time_template.format_map(newest_significant))
    expect(page.locator("#lookback-result")).to_contain_text(expected_text)


@pytest.mark.parametrize(
    ("url_template", "selector"), [("", "#trigger-table table"), ("#trigger/{id}", "#trigger-view .broadband")]
)
def test_view_fits_a_narrow_viewport(browser, client, triggers, url_template, selector):
    with open_page(browser, client, url_template.format_map(triggers[0]), viewport_width=360) as page:
        expect(page.locator(selector).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_api_documentation_loads_without_external_requests(browser, client):
    with open_page(browser, client, "docs") as page:
        expect(page.locator("body")).to_contain_text("/lookback")


def test_login_form_accepts_only_the_correct_token(browser, token_daemon):
    _, client = token_daemon
    with open_page(browser, client) as page:
        submit_field(page, "token", "incorrect")
        expect(page.locator("#login-error")).to_have_text("Invalid token.")
        submit_field(page, "token", TOKEN)
        expect(page.locator("#search-status h1")).to_have_text("Waiting for data")


def test_search_status_follows_a_live_search_opened_with_a_fragment_token(browser, token_daemon, tmp_path):
    process, client = token_daemon
    with open_page(browser, client, f"#token={TOKEN}") as page:
        status_title = page.locator("#search-status h1")
        run_muse("simulate", "--output", tmp_path / "frames", "--duration", 30, "--speed", 20)
        expect(status_title).to_have_text("Searching")
        assert "token" not in page.url
        expect(status_title).to_have_text("Data is stale")
        process.terminate()
        expect(status_title).to_have_text("Connection lost")
