"""Serves a database to other processes."""
