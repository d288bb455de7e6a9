"""Opening an Arrakis stream on a host whose leap second table has expired."""

import json
import os
import socket
import subprocess
import sys

# The audit hook blocks every Python-level lookup and connection, including those to a proxy on loopback.
SCRIPT = """
import json, os, sys

blocked_addresses = []

def block_network_and_system_table(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        blocked_addresses.append(repr(arguments))
        raise PermissionError(event)
    if event == "open" and str(arguments[0]).startswith("/usr/share/zoneinfo/leap"):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(block_network_and_system_table)

from muse_online.frames.live.arrakis import ArrakisSource
ArrakisSource(sys.argv[1], ["H1:STRAIN"], {}).close()

from gpstime import unix2gps
gps_times = [unix2gps(1483228799), unix2gps(1483228800)]
print(json.dumps([blocked_addresses, gps_times, os.environ["XDG_CACHE_HOME"]]), flush=True)
os._exit(0)
"""


def test_import_makes_no_network_request(tmp_path):
    with socket.socket() as unconnected_socket:
        unconnected_socket.bind(("127.0.0.1", 0))
        command = [sys.executable, "-c", SCRIPT, f"grpc://127.0.0.1:{unconnected_socket.getsockname()[1]}"]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "no_grpc_proxy": "127.0.0.1"}
        process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0, process.stderr
    blocked_addresses, gps_times, cache_home = json.loads(process.stdout)
    assert blocked_addresses == []
    assert gps_times == [1167264016, 1167264018]  # either side of the leap second of 2016
    assert cache_home == str(tmp_path)
    assert not list(tmp_path.iterdir())
