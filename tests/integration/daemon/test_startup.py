"""Defaults and errors when `muse run` starts."""

import pytest

from support.processes import get_error_message, get_status, get_status_codes, start_daemon


def test_default_host_is_loopback(replay_client):
    assert replay_client.base_url.host == "127.0.0.1"


def test_daemon_without_data_is_healthy_but_not_ready(producer):
    with start_daemon(*producer.daemon_arguments) as (_, client):
        assert get_status(client)["processed_gps"] is None
        assert get_status_codes(client, "/healthz", "/readyz", "/metrics") == [200, 503, 200]


def test_port_in_use_is_reported_and_creates_no_files(replay_client, frames, tmp_path):
    port = replay_client.base_url.port
    assert f"port {port}: Address already in use" in get_error_message("run", frames, "--port", port, cwd=tmp_path)
    assert not any(tmp_path.iterdir())


def test_state_directory_in_use_is_rejected(producer):
    with start_daemon(*producer.daemon_arguments):
        assert "another daemon is using it" in get_error_message(*producer.daemon_arguments, "--port", 0)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("nowhere --watch", "no such directory"),
        ("--watch", "one or the other"),
        ("{frames} --host 0.0.0.0", "needs a token"),
        ("{frames} --webhook http://{address}/", "set MUSE_WEBHOOK_SECRET"),
    ],
)
def test_invalid_settings_are_rejected_and_create_no_files(
    frames, closed_address, tmp_path, arguments, expected_message
):
    arguments = [argument.format(frames=frames, address=closed_address) for argument in arguments.split()]
    assert expected_message in get_error_message("run", *arguments, "--port", 0, cwd=tmp_path)
    assert not any(tmp_path.iterdir())


def test_invalid_webhook_url_is_not_printed(frames, closed_address, tmp_path):
    url = f"ftp://{closed_address}/path-secret"
    assert "path-secret" not in get_error_message("run", frames, "--webhook", url, "--port", 0, cwd=tmp_path)
    assert not any(tmp_path.iterdir())
