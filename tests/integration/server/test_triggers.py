"""GET /triggers and GET /triggers/{id}."""

import math

import pytest

from support.outputs import get_values, select_significant
from support.processes import get_triggers


def test_trigger_is_served_by_id(replay_client, replay_triggers):
    assert replay_client.get(f"/triggers/{replay_triggers[0]['id']}").json() == replay_triggers[0]


def test_unknown_id_is_not_found(replay_client):
    assert replay_client.get("/triggers/' OR 1=1 --").status_code == 404


@pytest.mark.parametrize("time_key", ["gps_time", "utc"])
def test_time_filter_includes_start_and_excludes_end(replay_client, replay_triggers, time_key):
    start, end = get_values(replay_triggers[1:3], time_key)
    assert get_triggers(replay_client, start=start, end=end) == replay_triggers[1:2]


def test_max_far_is_inclusive(replay_client, replay_triggers):
    expected = min(replay_triggers, key=lambda trigger: trigger["far_hz"])
    assert get_triggers(replay_client, max_far=expected["far_hz"]) == [expected]


def test_max_far_at_the_alert_threshold_selects_the_significant_triggers(replay_client, replay_triggers):
    assert get_triggers(replay_client, max_far=1 / 86400) == select_significant(replay_triggers)


@pytest.mark.parametrize(("order", "step"), [("oldest", 1), ("newest", -1)])
def test_pagination_returns_each_trigger_once(replay_client, replay_triggers, order, step):
    parameters = {"limit": 2, "order": order}
    pages = [replay_client.get("/triggers", params=parameters).json()]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(replay_client.get("/triggers", params=parameters | {"cursor": cursor}).json())
    assert [trigger for page in pages for trigger in page["triggers"]] == replay_triggers[::step]
    assert len(pages) == math.ceil(len(replay_triggers) / 2)


@pytest.mark.parametrize("query", ["limit=1001", "limit=0", "start=yesterday", "end=nan", "cursor=x", "max_far=nan"])
def test_validation_error_names_the_parameter(replay_client, query):
    response = replay_client.get(f"/triggers?{query}")
    assert response.status_code == 422
    assert response.json()["detail"][0]["loc"] == ["query", query.split("=")[0]]
