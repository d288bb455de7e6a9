"""HTTP response times with a million stored triggers, and the search's lag with a hundred concurrent clients."""

import asyncio
import itertools
import json
import sqlite3
import subprocess
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from harness import (
    MUSE_EXECUTABLE,
    measure_mean_time,
    measure_wall_time,
    report_metric,
    run_benchmark,
    run_muse,
    start_daemon,
    wait_until,
)
from muse_offline.simulation.settings import START_GPS
from muse_online.store.state import open_state

TRIGGER_COUNT = 1_000_000
TRIGGER_INTERVAL_S = 70
FIRST_TRIGGER_GPS = START_GPS - TRIGGER_COUNT * TRIGGER_INTERVAL_S
MAX_FARS_HZ = (None, 1e-9, 1e-5, 1e-4, 1.5e-4, 1e-3, 1e-2)
START_FRACTIONS = (0, 0.5, 0.999)  # of the stored time range
LOAD_DURATION_S = 20
POLLED_ROUTES = ["/triggers", f"/triggers?start={START_GPS}", "/triggers?max_far=1.2e-5", "/segments", "/status"]
CLIENT_ROUTES = 50 * ["/triggers/stream"] + 10 * POLLED_ROUTES


def populate_state(state_directory: Path, template_trigger: dict[str, Any]) -> None:
    """Bulk-insert triggers whose FARs are distributed as in noise: uniformly, up to the total trigger rate."""
    fars_hz = np.random.default_rng(0).uniform(size=TRIGGER_COUNT) / TRIGGER_INTERVAL_S
    json_template = json.dumps(template_trigger | {"id": "%s", "gps_time": "GPS", "far_hz": "FAR"})
    json_template = json_template.replace('"GPS"', "%r").replace('"FAR"', "%r")
    indexed_columns = (
        (f"{index}-old", float(FIRST_TRIGGER_GPS + index * TRIGGER_INTERVAL_S), far_hz)
        for index, far_hz in enumerate(fars_hz.tolist())
    )
    rows = ((*columns, json_template % columns) for columns in indexed_columns)
    database_path = state_directory / "triggers.sqlite"
    with open_state(state_directory), closing(sqlite3.connect(database_path)) as database, database:
        database.executemany("INSERT INTO triggers VALUES (?, ?, ?, ?, 0, 0)", rows)


def measure_pagination(client: httpx.Client) -> None:
    page_times_ms = {}
    for max_far_hz, start_fraction in itertools.product(MAX_FARS_HZ, START_FRACTIONS):
        query = {"start": FIRST_TRIGGER_GPS + start_fraction * TRIGGER_COUNT * TRIGGER_INTERVAL_S, "limit": 1000}
        if max_far_hz:
            query["max_far"] = max_far_hz
        description = f"max_far {max_far_hz}, start fraction {start_fraction}"
        page_times_ms[description] = 1e3 * measure_mean_time(partial(client.get, "/triggers", params=query), 5)
    slowest_query = max(page_times_ms, key=page_times_ms.__getitem__)
    report_metric(f"Slowest page of 1,000 triggers ({slowest_query})", page_times_ms[slowest_query], "ms", maximum=20)
    report_metric("Median page of 1,000 triggers", np.median(list(page_times_ms.values())), "ms")


async def generate_load(base_url: httpx.URL) -> tuple[list[float], int]:
    """Run one unthrottled client for each of `CLIENT_ROUTES`. Return the search's lags and the response count."""
    deadline = time.monotonic() + LOAD_DURATION_S
    lags_s = []

    async def run_client(route: str) -> int:
        reader, writer = await asyncio.open_connection(base_url.host, base_url.port)
        response_count = 0
        while time.monotonic() < deadline:
            writer.write(f"GET {route} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            assert b" 200 " in headers, f"GET {route} failed: {headers!r}"
            if b"event-stream" in headers:
                await asyncio.sleep(LOAD_DURATION_S)
                break
            content_length = int(headers.partition(b"content-length: ")[2].split()[0])
            body = await reader.readexactly(content_length)
            response_count += 1
            if route == "/status":
                lags_s.append(json.loads(body)["lag_s"])
        writer.close()
        return response_count

    response_counts = await asyncio.gather(*map(run_client, CLIENT_ROUTES))
    return lags_s, sum(response_counts)


def measure_lag_under_load(client: httpx.Client) -> None:
    wait_until(lambda: client.get("/readyz").is_success, poll_interval_s=0.2)
    lags_s, response_count = asyncio.run(generate_load(client.base_url))
    label = f"Maximum search lag at {response_count / LOAD_DURATION_S:.0f} requests per second"
    report_metric(label, max(lags_s), "s", maximum=1)


def main(work_directory: Path) -> None:
    frame_directory = work_directory / "frames"
    scan_directory = work_directory / "scan"
    state_directory = work_directory / "state"
    run_muse("simulate", "--output", frame_directory, "--duration", 200, "--injections", 3)
    run_muse("scan", frame_directory, "--output", scan_directory)
    populate_state(state_directory, json.loads((scan_directory / "triggers.jsonl").read_text().splitlines()[0]))

    with start_daemon(frame_directory, "--state", state_directory, "--speed", 1) as (_, client):
        measure_pagination(client)
        measure_lag_under_load(client)

    export_command = [MUSE_EXECUTABLE, "triggers", state_directory, "--output", work_directory / "triggers.csv"]
    export_s = measure_wall_time(lambda: subprocess.run(export_command, check=True))
    report_metric("CSV export of all triggers", export_s, "s")


if __name__ == "__main__":
    run_benchmark(main)
