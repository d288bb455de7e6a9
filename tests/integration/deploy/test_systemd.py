"""The sd_notify messages that deploy/muse.service depends on."""

import socket

from support.processes import start_daemon


def test_daemon_sends_ready_and_then_watchdog_messages(frames, tmp_path, monkeypatch):
    socket_path = str(tmp_path / "n")  # AF_UNIX paths are limited to 108 bytes
    monkeypatch.setenv("NOTIFY_SOCKET", socket_path)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
        notify_socket.bind(socket_path)
        notify_socket.settimeout(20)
        with start_daemon("run", frames, "--speed", 1, cwd=tmp_path):
            assert [notify_socket.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
