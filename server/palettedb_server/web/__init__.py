"""The local page: static files that use the HTTP API."""
