"""Where the tests find the project's files."""

from pathlib import Path

SUPPORT = Path(__file__).parent  # a Python started here can import the helpers
FIXTURES = SUPPORT.with_name("fixtures")
ROOT = SUPPORT.parents[1]
