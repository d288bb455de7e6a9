"""Authentication: a bearer token or, without one, only local clients that are not another site's pages."""

import hmac
import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from muse_online.config.secrets import is_loopback

# The dashboard's static files contain no data, and prompt for the token.
_PUBLIC_PATHS = re.compile(r"/(healthz|readyz|dashboard/[\w-]+\.\w+)?")


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error_response = self._check_request(scope) if scope["type"] == "http" else None
        await (error_response or self._app)(scope, receive, send)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._token:
            if self._has_valid_token(headers) or _PUBLIC_PATHS.fullmatch(scope["path"]):
                return None
            return JSONResponse(
                {"detail": "the daemon's bearer token is required"}, 401, {"WWW-Authenticate": "Bearer"}
            )
        if _is_local_request(scope["method"], headers):
            return None
        return JSONResponse({"detail": "without a token, only local same-origin requests are accepted"}, 403)

    def _has_valid_token(self, headers: Headers) -> bool:
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(credentials.encode(), self._token.encode())


def _is_local_request(method: str, headers: Headers) -> bool:
    host = headers.get("host", "localhost")
    try:
        is_local_host = is_loopback(urlsplit(f"//{host}").hostname or "")  # any other name indicates DNS rebinding
    except ValueError:
        return False
    is_navigation = method == "GET" and headers.get("sec-fetch-dest") == "document"
    is_same_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    is_same_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    return is_local_host and (is_same_site or is_navigation) and is_same_origin
