"""Cleaning a library: that nothing is lost, that the best file is kept, and that a rerun is quick."""
