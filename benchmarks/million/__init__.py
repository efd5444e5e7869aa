"""Speed, memory and disk at a million pictures, with the peers in the same run."""
