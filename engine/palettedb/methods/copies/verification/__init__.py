"""From two aligned pictures to their relation."""
