"""Search methods. `base` has their interface, and `registry` lists them."""
