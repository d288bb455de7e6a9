"""Run `muse` commands, the daemon and a browser as processes."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]
MUSE = Path(sys.executable).with_name("muse")
requires_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


def run_command(*arguments, cwd=None):
    return subprocess.run([MUSE, *map(str, arguments)], capture_output=True, text=True, timeout=240, cwd=cwd)


def run_muse(*arguments, cwd=None):
    result = run_command(*arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result


def get_error_message(*arguments, cwd=None):
    """Run a command that is expected to fail, and return its single `Error:` line."""
    result = run_command(*arguments, cwd=cwd)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    (message,) = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    return message


@contextmanager
def start_daemon(*arguments, cwd=None):
    """Yield the daemon's process and an HTTP client for it. Sends SIGKILL on exit."""
    command = [MUSE, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, cwd=cwd) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())
            assert address, process.stderr.read()
            with httpx.Client(base_url=address[0], trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


def wait_until(condition, timeout_s=40):
    """Poll `condition` and return its first truthy result."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition not met within {timeout_s} s"
        time.sleep(0.05)
    return result


def get_status(client):
    return client.get("/status").json()


def get_triggers(client, **filters):
    return client.get("/triggers", params={"limit": 1000} | filters).json()["triggers"]


def get_status_codes(client, *paths):
    return [client.get(path).status_code for path in paths]


def wait_for_replay_triggers(client):
    """Wait until the replay has finished, and return all triggers."""
    wait_until(lambda: get_status(client)["state"] == "finished")
    return get_triggers(client)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def render_in_browser(page, directory):
    """Load the HTML text `page` in Chromium, and return the serialised DOM."""
    (directory / "page.html").write_text(page)
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--no-first-run", f"--user-data-dir={directory / 'profile'}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", (directory / "page.html").as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
