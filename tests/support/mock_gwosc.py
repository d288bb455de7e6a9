"""A local mock of gwosc.org, with the routes and fields that the gwosc client uses."""

import json
import re
import threading
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from muse_offline.simulation.detectors import NETWORKS
from support.strain import make_coloured_noise, write_gwosc

EVENT = "GW150914"
EVENT_GPS = 1126259462.4
FILE_DURATION_S = 64
STARTS = (1126259368, 1126259432)
"""The GPS start of each detector's files."""


def write_archive(directory):
    """Write H1 and L1 files of `FILE_DURATION_S` seconds, named like GWOSC's 4096 s files."""
    for seed, detector in enumerate(NETWORKS["ligo-hl"]):
        noise = make_coloured_noise(len(STARTS) * FILE_DURATION_S, detector, seed=seed)
        for start, strain in zip(STARTS, noise.reshape(len(STARTS), -1), strict=True):
            name = f"{detector.name[0]}-{detector.name}_LOSC_4_V1-{start}-4096.hdf5"
            write_gwosc(directory / name, strain, start, detector.name)
    return directory


@contextmanager
def serve_archive(directory):
    with MockGwoscServer(directory) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class MockGwoscServer(ThreadingHTTPServer):
    def __init__(self, archive_directory):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.host = f"http://127.0.0.1:{self.server_port}"
        self.archive_directory = archive_directory
        self.supports_ranges = True
        self.downloads = []  # the file name and byte offset of each download request
        self.truncation_sizes = []  # each download pops one, and sends only that many bytes
        self.download_errors = []  # each download pops one status code and Retry-After, and responds with them
        self.listing_errors = []  # likewise for each API request


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        errors = self.server.download_errors if url.path.startswith("/archive/") else self.server.listing_errors
        if errors:
            self._send_error(*errors.pop(0))
        elif url.path == "/api/v2/strain-files" and query["sample-rate"] == "4":
            self._send_file_list("hdf5_url", query, int(query["start"]), int(query["stop"]))
        elif url.path == f"/api/v2/event-versions/{EVENT}":
            self._send_json({"gps": EVENT_GPS, "run": "O1"})
        elif url.path == f"/api/v2/event-versions/{EVENT}/strain-files" and query["duration"] == "4096":
            self._send_file_list("download_url", query, EVENT_GPS, EVENT_GPS)
        elif url.path.startswith("/archive/"):
            self._send_file(url.path.removeprefix("/archive/"))
        else:
            self._send_json({}, HTTPStatus.NOT_FOUND)

    def log_message(self, *_):
        pass

    def _send_file_list(self, url_key, query, start, end):
        """List the files that overlap GPS `start` to `end`, one per page to exercise pagination."""
        paths = self.server.archive_directory.glob(f"?-{query.get('detector', '??')}_*")
        names = sorted(path.name for path in paths if start - FILE_DURATION_S < int(path.name.split("-")[2]) < end)
        page = int(query.get("page", 1))
        base_url = self.server.host + re.sub(r"&page=\d+", "", self.path)
        next_url = f"{base_url}&page={page + 1}" if page < len(names) else None
        results = [{url_key: f"{self.server.host}/archive/{name}"} for name in names[page - 1 : page]]
        self._send_json({"num_pages": max(len(names), 1), "next": next_url, "results": results})

    def _send_file(self, name):
        server = self.server
        offset = int(re.search(r"\d+", self.headers.get("Range", "0"))[0]) if server.supports_ranges else 0
        server.downloads.append((name, offset))
        truncation_size = server.truncation_sizes.pop(0) if server.truncation_sizes else None
        body = (server.archive_directory / name).read_bytes()[offset:]
        self._send_body(body, HTTPStatus.PARTIAL_CONTENT if offset else HTTPStatus.OK, truncation_size)

    def _send_error(self, status, retry_after):
        self.send_response(status)
        if retry_after is not None:
            self.send_header("Retry-After", retry_after)
        self.end_headers()

    def _send_json(self, value, status=HTTPStatus.OK):
        self._send_body(json.dumps(value).encode(), status)

    def _send_body(self, body, status, truncation_size=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:truncation_size])
