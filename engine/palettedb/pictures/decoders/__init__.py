"""One decoder for each format: what its header says, what decoding it costs, and its pixels."""
