"""Loads on a server of their own, on loopback."""
