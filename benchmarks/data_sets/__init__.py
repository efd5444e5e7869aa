"""Duplicates and leaks on Ray, beside one machine and beside other tools."""
