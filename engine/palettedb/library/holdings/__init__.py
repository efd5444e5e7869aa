"""What a file holds besides the picture that it shows.

Every byte is coding, a field that is known to be harmless, or part of a holding. What is not understood is a
holding too, so a new kind of chunk or tag needs no code to be kept.
"""
