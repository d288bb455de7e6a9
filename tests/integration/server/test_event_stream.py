"""Server-sent events from GET /triggers/stream."""

import itertools
import json
import shutil
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from support.outputs import read_triggers
from support.processes import (
    get_triggers,
    start_daemon,
    wait_until,
)
from support.strain import SIMULATION_GPS_START

MAX_STREAM_COUNT = 256


def parse_events(lines):
    """Yield (event id, trigger) at each blank line. Fields can be in any order, and comment lines are ignored."""
    fields = {}
    for line in lines:
        if not line:
            if "data" in fields:
                yield fields["id"], json.loads(fields["data"])
            fields = {}
        elif not line.startswith(":"):
            name, _, value = line.partition(":")
            fields[name] = value.removeprefix(" ")


def read_until_last_supernova(response):
    events = []
    for event_id, trigger in parse_events(response.iter_lines()):
        events.append((event_id, trigger))
        if trigger["final"] and trigger["significant"] and trigger["gps_time"] > SIMULATION_GPS_START + 110:
            break
    return events


def can_open_stream(client):
    with client.stream("GET", "/triggers/stream") as response:
        return response.is_success


def test_parser_accepts_any_field_order_and_comments():
    stream = ": connected\n\nid: 1\ndata: {}\n\n:\n\ndata: {}\n: ping\nid: 2\n\n"
    assert list(parse_events(stream.splitlines())) == [("1", {}), ("2", {})]


@pytest.fixture(scope="module")
def first_run(frames, tmp_path_factory):
    """The events of a paced replay, and those of a second stream that resumes after the fourth event."""
    run = SimpleNamespace(arguments=["run", frames, "--slides", 0, "--state", tmp_path_factory.mktemp("state")])
    with start_daemon(*run.arguments, "--speed", 60) as (_, client):
        with client.stream("GET", "/triggers/stream?after=0") as response:
            run.events = read_until_last_supernova(response)
        with client.stream("GET", "/triggers/stream", headers={"Last-Event-ID": run.events[3][0]}) as response:
            run.resumed_events = read_until_last_supernova(response)
    return run


def test_stream_has_preliminary_and_final_triggers(first_run):
    assert {trigger["final"] for _, trigger in first_run.events} == {False, True}


def test_stream_resumes_after_last_event_id(first_run):
    assert first_run.resumed_events == first_run.events[4:]


def test_final_events_keep_their_ids_after_a_restart(first_run):
    expected = [(event_id, trigger) for event_id, trigger in first_run.events if trigger["final"]]
    with (
        start_daemon(*first_run.arguments) as (_, client),
        client.stream("GET", "/triggers/stream?after=0") as response,
    ):
        assert read_until_last_supernova(response) == expected


def test_stream_limit_holds_for_simultaneous_requests(replay_client):
    address = replay_client.base_url.host, replay_client.base_url.port
    with ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(MAX_STREAM_COUNT + 14)]
        for connection in connections:
            connection.sendall(b"GET /triggers/stream HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        status_codes = [int(connection.recv(100).split()[1]) for connection in connections]
    assert sorted(status_codes) == [200] * MAX_STREAM_COUNT + [429] * 14
    wait_until(lambda: can_open_stream(replay_client))


def test_daemon_exits_cleanly_with_an_open_stream(first_run):
    with (
        start_daemon(*first_run.arguments) as (process, client),
        client.stream("GET", "/triggers/stream?after=0") as response,
    ):
        lines = response.iter_lines()  # httpx closes the connection when this generator is finalised
        next(parse_events(lines))
        process.terminate()
        assert process.wait(10) == 0
        assert "ERROR" not in process.stderr.read()


def test_client_that_disconnects_before_its_first_event_misses_nothing(frames, scanned, tmp_path):
    watched_directory = tmp_path / "watched"
    watched_directory.mkdir()
    arguments = "run", "--watch", watched_directory, "--model", "et-2l-45", "--slides", 0
    with start_daemon(*arguments, cwd=tmp_path) as (_, client):
        with client.stream("GET", "/triggers/stream") as response:
            first_block = list(itertools.takewhile(bool, response.iter_lines()))
        assert first_block == [": open", "id: 0"]
        shutil.copytree(frames, watched_directory, dirs_exist_ok=True)
        wait_until(lambda: get_triggers(client))
        with client.stream("GET", "/triggers/stream", headers={"Last-Event-ID": "0"}) as response:
            _, trigger = next(parse_events(response.iter_lines()))
    assert trigger["id"] == read_triggers(scanned)[0]["id"]


def test_first_id_of_a_stream_is_that_of_the_latest_change(replay_client, replay_triggers):
    with replay_client.stream("GET", "/triggers/stream") as response:
        _, id_line = itertools.takewhile(bool, response.iter_lines())
    with replay_client.stream("GET", "/triggers/stream?after=0") as response:
        events = parse_events(response.iter_lines())
        latest_id = next(event_id for event_id, trigger in events if trigger == replay_triggers[-1])
    assert id_line == f"id: {latest_id}"


def test_concurrent_stream_count_is_limited(replay_client):
    with ExitStack() as stack:
        client = stack.enter_context(
            httpx.Client(base_url=replay_client.base_url, trust_env=False, limits=httpx.Limits())
        )
        responses = [stack.enter_context(client.stream("GET", "/triggers/stream")) for _ in range(MAX_STREAM_COUNT + 4)]
    assert [response.status_code for response in responses] == [200] * MAX_STREAM_COUNT + [429] * 4
    wait_until(lambda: can_open_stream(replay_client))
