"""The OpenAPI schema and its documentation page."""

import subprocess

from support.processes import MUSE, start_daemon, wait_for_replay_triggers


def test_documentation_page_is_served(replay_client):
    assert replay_client.get("/docs").status_code == 200


def test_schemathesis_finds_no_server_error(frames, tmp_path):
    with start_daemon("run", frames, "--slides", 0, cwd=tmp_path) as (_, client):
        wait_for_replay_triggers(client)
        command = [MUSE.with_name("schemathesis"), "run", f"{client.base_url}/openapi.json", "--seed", "0"]
        command += ["--checks", "not_a_server_error", "--max-examples", "20", "--phases", "coverage,fuzzing"]
        # The stream never ends, and /readyz correctly responds 503 after a replay.
        command += ["--exclude-path", "/triggers/stream", "--exclude-path", "/readyz"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stdout
