"""How kernels are compiled and cached, and those that several methods share."""
