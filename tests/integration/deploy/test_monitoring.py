"""The Prometheus and Grafana files in deploy/, against a running Prometheus and daemon."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from support.outputs import select_significant
from support.processes import ROOT, find_free_port, get_triggers, start_daemon, wait_for_replay_triggers, wait_until

PROMETHEUS_DIRECTORY = ROOT / "deploy/prometheus"
TOKEN = "test-token"
pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="Prometheus is not installed")


def read_panel_expressions():
    panels = json.loads((ROOT / "deploy/grafana/dashboards/muse.json").read_text())["panels"]
    return [target["expr"].replace("$__range", "1h") for panel in panels for target in panel["targets"]]


@pytest.fixture(scope="module")
def client(frames, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("MUSE_TOKEN", TOKEN)
        with start_daemon("run", frames, "--alert-far-hz", 1e-3, cwd=tmp_path_factory.mktemp("run")) as (_, client):
            monkeypatch.undo()
            client.headers["Authorization"] = f"Bearer {TOKEN}"
            wait_for_replay_triggers(client)
            yield client


@pytest.fixture(scope="module")
def query_prometheus(client, tmp_path_factory):
    """A function that evaluates PromQL. Only the target, token path and intervals differ from the shipped config."""
    directory = shutil.copytree(PROMETHEUS_DIRECTORY, tmp_path_factory.mktemp("prometheus"), dirs_exist_ok=True)
    config_path = directory / "prometheus.yml"
    config = config_path.read_text().replace("muse:8000", client.base_url.netloc.decode())
    config_path.write_text(config.replace("/run/secrets/", "").replace("5s", "200ms"))
    (directory / "muse_token").write_text(TOKEN)
    address = f"127.0.0.1:{find_free_port()}"

    def evaluate_expression(expression):
        response = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
        return [float(series["value"][1]) for series in response.raise_for_status().json()["data"]["result"]]

    def has_scraped():
        try:
            return bool(evaluate_expression("count_over_time(muse_searching[1m]) > 2"))
        except httpx.HTTPError:
            return False

    options = [f"--web.listen-address={address}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen(["prometheus", *options], cwd=directory) as server:
        try:
            wait_until(has_scraped)
            yield evaluate_expression
        finally:
            server.kill()


def test_promtool_accepts_the_metrics(client):
    subprocess.run(["promtool", "check", "metrics"], input=client.get("/metrics").content, check=True)


def test_promtool_accepts_the_config():
    subprocess.run(
        ["promtool", "check", "config", "--syntax-only", PROMETHEUS_DIRECTORY / "prometheus.yml"], check=True
    )


def test_alert_rules_pass_their_unit_tests():
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)


def test_trigger_counters_match_the_served_triggers(client, query_prometheus):
    triggers = get_triggers(client)
    assert query_prometheus("muse_triggers_total") == [len(triggers)]
    assert query_prometheus("muse_significant_triggers_total - muse_retractions_total") == [
        len(select_significant(triggers))
    ]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sum(muse_livetime_seconds_total) + sum(muse_lost_seconds_total)", 160),
        ('sum(muse_detector_state{state="ready"})', 2),
        ("count(muse_stage_seconds_total > 0)", 7),
        ("muse_lag_seconds", 0),
    ],
)
def test_metric_has_the_expected_value_after_a_replay(query_prometheus, expression, expected):
    assert query_prometheus(expression) == [expected]


def test_pass_fraction_matches_the_window_counters(query_prometheus):
    expected = query_prometheus('sum(muse_windows_total{passed="true"}) / sum(muse_windows_total)')
    assert query_prometheus("muse_pass_fraction") == pytest.approx(expected, rel=0.05)


def test_significant_trigger_fires_an_alert(query_prometheus):
    assert wait_until(lambda: query_prometheus('ALERTS{alertname="MuseSignificantTrigger", alertstate="firing"}')) == [
        1
    ]


def test_every_metric_in_a_panel_or_rule_exists(query_prometheus):
    sources = [*read_panel_expressions(), (PROMETHEUS_DIRECTORY / "alerts.yml").read_text()]
    metric_names = set(re.findall(r"\b(?:muse|process)_\w+", " ".join(sources)))
    assert len(metric_names) > 10
    assert [name for name in metric_names if not query_prometheus(name)] == []


def test_every_panel_expression_returns_data(query_prometheus):
    expressions = [expression.replace("> 0", "") for expression in read_panel_expressions()]
    assert [expression for expression in expressions if not query_prometheus(expression)] == []
