"""A mock webhook receiver, and sample notices."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def make_voevent(role, utc):
    return f"""<?xml version="1.0"?>
<voe:VOEvent xmlns:voe="http://www.ivoa.net/xml/VOEvent/v2.0" ivorn="ivo://example/SNEWS#1" role="{role}">
  <Who><Date>2030-01-01T09:00:00</Date></Who>
  <WhereWhen><ObsDataLocation><ObservationLocation><AstroCoords><Time><TimeInstant>
    <ISOTime>{utc}</ISOTime>
  </TimeInstant></Time></AstroCoords></ObservationLocation></ObsDataLocation></WhereWhen>
</voe:VOEvent>"""


@dataclass
class WebhookRequest:
    headers: Message
    body: bytes
    response_status: int | None


@dataclass
class WebhookReceiver:
    response_status: int | None
    """Can be changed while the server runs. With None, requests get no response."""
    url: str = ""
    requests: list[WebhookRequest] = field(default_factory=list)


@contextmanager
def start_webhook_receiver(response_status):
    receiver, shutdown_requested = WebhookReceiver(response_status), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = WebhookRequest(self.headers, body, receiver.response_status)
            receiver.requests.append(request)
            if request.response_status is None:
                shutdown_requested.wait()
            else:
                self.send_response(request.response_status)
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/path-secret"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
        try:
            yield receiver
        finally:
            shutdown_requested.set()
            server.shutdown()
