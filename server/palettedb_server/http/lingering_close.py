"""Reads what is left of a refused request, so that a client that is still sending gets the refusal."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from palettedb_core import limits

MOST_BYTES = 2 * limits.FILE_BYTES  # so that a file past the limit is told so
MOST_SECONDS = 30.0
_POLL_SECONDS = 1.0


class LingeringClose:
    """Middleware that sends an early answer at once, but ends it only with the request, or at a bound.

    To close a connection with unread bytes resets it, and many clients read only after sending all.
    """

    def __init__(self, app: ASGIApp, is_stopping: Callable[[], bool]) -> None:
        self._app, self._is_stopping = app, is_stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        is_unread = "Transfer-Encoding" in headers or int(headers.get("Content-Length", 0)) > 0

        async def noting() -> Message:
            nonlocal is_unread
            message = await receive()
            is_unread = message.get("more_body", False)
            return message

        async def lingering(message: Message) -> None:
            if is_unread and message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Connection"] = "close"  # or uvicorn would read on, unbounded
            elif is_unread and not message.get("more_body"):
                await send({**message, "more_body": True})
                await self._drain(receive)
                message = {"type": "http.response.body"}
            await send(message)

        await self._app(scope, noting, lingering)

    async def _drain(self, receive: Receive) -> None:
        left, deadline = MOST_BYTES, time.monotonic() + MOST_SECONDS
        while left > 0 and time.monotonic() < deadline and not self._is_stopping():
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    message = await receive()
                if not message.get("more_body"):
                    return
                left -= len(message["body"])
