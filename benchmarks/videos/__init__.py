"""What videos cost, and how well their copies are found."""
