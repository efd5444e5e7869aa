"""From a candidate to the transform that lines it up with the query."""
