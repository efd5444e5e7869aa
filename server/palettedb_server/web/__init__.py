"""The local page: a JSON API over either kind of database, and the static files that use it."""
