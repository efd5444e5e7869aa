"""Groups of copies among the stored pictures. `grouping` states the rule."""
