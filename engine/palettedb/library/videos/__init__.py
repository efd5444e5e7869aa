"""Whether all of one video is in another, as after a remux."""
