"""A process's memory, on Linux."""

from pathlib import Path


def private_bytes(pid: int | str = "self") -> int:
    """What is resident and belongs to no file, so that the system cannot take it back."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024
