"""Finding edited copies: shortlist, align, inspect, judge."""
