"""The segments that a search reads, and the indexes built over them."""
