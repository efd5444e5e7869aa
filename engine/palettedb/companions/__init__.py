"""The files that belong with a picture: a Live Photo's film, a RAW partner, and sidecars."""
