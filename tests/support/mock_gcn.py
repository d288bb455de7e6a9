"""A mock of GCN on loopback: an OAuth token endpoint, and librdkafka's mock cluster behind a SASL proxy."""

import base64
import json
import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from confluent_kafka import Producer

HOST = "127.0.0.1"
CLIENT_ID = "test-client"
CLIENT_SECRET = "test-client-secret"
_SASL_HANDSHAKE, _API_VERSIONS, _SASL_AUTHENTICATE = 17, 18, 36
_AUTHENTICATION_FAILED = 58


def _encode_token():
    parts = {"alg": "none"}, {"sub": CLIENT_ID, "exp": int(time.time()) + 3600}, "signature"
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


class MockGcn:
    def __init__(self):
        self.token = _encode_token()
        self.token_request_count = 0
        self.properties = {}
        """A `kafka` table that replaces every one of GCN's addresses."""
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._producer.list_topics(timeout=10).brokers.values()
        assert broker.host == HOST
        self.broker_port = broker.port
        """Needs no authentication."""

    def publish_message(self, topic, content):
        self._producer.produce(topic, content, partition=0)
        assert self._producer.flush(10) == 0


class _TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        gcn = self.server.gcn
        gcn.token_request_count += 1
        grant = self.rfile.read(int(self.headers["Content-Length"]))
        credentials = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        is_valid = self.headers["Authorization"] == f"Basic {credentials}" and grant == b"grant_type=client_credentials"
        self.send_response(200 if is_valid else 400)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": gcn.token} if is_valid else {"error": "invalid_client"}).encode())

    def log_message(self, *_):
        pass


def _receive_frame(connection):
    header = connection.recv(4, socket.MSG_WAITALL)
    return connection.recv(int.from_bytes(header), socket.MSG_WAITALL) if header else b""


def _send_frame(connection, frame):
    connection.sendall(len(frame).to_bytes(4) + frame)


class _SaslProxyHandler(socketserver.BaseRequestHandler):
    """The mock cluster has no SASL. This checks the token, then relays frames with the broker's address replaced."""

    def handle(self):
        with suppress(OSError), socket.create_connection((HOST, self.server.gcn.broker_port)) as broker:
            if self._authenticate_client(broker):
                threading.Thread(target=self._relay_responses, args=(broker,), daemon=True).start()
                while frame := _receive_frame(self.request):
                    _send_frame(broker, frame)
                broker.shutdown(socket.SHUT_RDWR)

    def _authenticate_client(self, broker):
        while frame := _receive_frame(self.request):
            api_key, version, correlation_id = struct.unpack_from(">hh4s", frame)
            if api_key == _API_VERSIONS:
                _send_frame(broker, frame)
                _send_frame(self.request, _add_sasl_versions(_receive_frame(broker), version))
            elif api_key == _SASL_HANDSHAKE:
                _send_frame(self.request, correlation_id + struct.pack(">hih11s", 0, 1, 11, b"OAUTHBEARER"))
            else:
                is_valid = api_key == _SASL_AUTHENTICATE and f"auth=Bearer {self.server.gcn.token}".encode() in frame
                error_code = 0 if is_valid else _AUTHENTICATION_FAILED
                _send_frame(self.request, correlation_id + struct.pack(">hhi", error_code, -1, 0))
                return is_valid
        return False

    def _relay_responses(self, broker):
        broker_address = HOST.encode() + self.server.gcn.broker_port.to_bytes(4)
        proxy_address = HOST.encode() + self.server.server_address[1].to_bytes(4)
        with suppress(OSError):
            while frame := _receive_frame(broker):
                _send_frame(self.request, frame.replace(broker_address, proxy_address))


def _add_sasl_versions(response, version):
    """Add SaslHandshake 0 to 1 and SaslAuthenticate 0 to a successful ApiVersions response."""
    if any(response[4:6]):
        return response
    count_size, tagged_fields = (1, b"\0") if version >= 3 else (4, b"")
    count = int.from_bytes(response[6 : 6 + count_size]) + 2
    entries = [struct.pack(">hhh", _SASL_HANDSHAKE, 0, 1), struct.pack(">hhh", _SASL_AUTHENTICATE, 0, 0), b""]
    return response[:6] + count.to_bytes(count_size) + tagged_fields.join(entries) + response[6 + count_size :]


@contextmanager
def _serve_requests(server, gcn):
    server.gcn = gcn
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
    with server:
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def start_mock_gcn():
    gcn = MockGcn()
    with (
        _serve_requests(ThreadingHTTPServer((HOST, 0), _TokenHandler), gcn) as token_port,
        _serve_requests(socketserver.ThreadingTCPServer((HOST, 0), _SaslProxyHandler), gcn) as proxy_port,
    ):
        gcn.properties = {
            "bootstrap.servers": f"{HOST}:{proxy_port}",
            "sasl.oauthbearer.token.endpoint.url": f"http://{HOST}:{token_port}/oauth2/token",
            "security.protocol": "sasl_plaintext",
        }
        yield gcn
