"""Keeps other sites from reading or changing the collection through the user's browser."""

import re

from flask import Response, abort, request

# Any port, so that an SSH tunnel works. Other names could be pointed at this machine by their owner.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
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


def refuse_strangers() -> None:
    headers = request.headers
    host = headers.get("Host", "")
    if not _OWN_HOST.fullmatch(host):
        abort(403, "this page answers only to the names 127.0.0.1 and localhost")
    # An <img> sends no Origin, and another port of this machine counts as "same-site".
    foreign = headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    follows_link = request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    if headers.get("Origin", f"http://{host}") != f"http://{host}" or (foreign and not follows_link):
        abort(403, "this page answers no other site")


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
