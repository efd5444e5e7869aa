"""Keeps other sites from reading or changing a collection through the user's browser."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from palettedb_server.http import responses

# Any port, so that an SSH tunnel works. Other names could be pointed at this machine by their owner.
_OWN_HOST = re.compile(r"(127(\.\d{1,3}){3}|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # the browser then refuses to parse any string as markup
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OriginGuard:
    """Middleware that refuses other sites' requests, and adds the security headers.

    `only_loopback_names` is for a server without tokens, which a page could reach by its own name.
    """

    def __init__(self, app: ASGIApp, only_loopback_names: bool) -> None:
        self._app, self._only_loopback_names = app, only_loopback_names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if "ETag" in headers else "no-store")
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope))
        app = responses.json_answer(responses.Problem("other_site", refusal), 403) if refusal else self._app
        await app(scope, receive, with_headers)

    def _refusal(self, path: str, headers: Headers) -> str | None:
        host = headers.get("Host", "")
        if self._only_loopback_names and not _OWN_HOST.fullmatch(host):
            return "this server answers only to the names 127.0.0.1 and localhost"
        # An <img> sends no Origin, and another port of this machine counts as "same-site".
        foreign = headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
        follows_link = path == "/" and headers.get("Sec-Fetch-Dest") == "document"
        is_own_origin = headers.get("Origin") in (None, f"http://{host}", f"https://{host}")
        return (
            None if is_own_origin and (follows_link or not foreign) else "this server answers no other site"
        )
