"""The search methods by name. The engine has a folder for each."""

from typing import NamedTuple


class About(NamedTuple):
    summary: str
    verifies: bool = False  # it aligns pictures, so its hits can be copies
    is_optional: bool = False  # it needs a feature that a collection lacks by default


ABOUT = {
    "auto": About("Verified copies first, then lookalikes.", verifies=True),
    "copies": About("Only the same picture, however it was edited.", verifies=True),
    "similar": About("Lookalikes by colour and texture, not by meaning."),
    "meaning": About("Lookalikes by what the collection's model sees.", is_optional=True),
    "region": About("Pictures that contain the query as a part.", verifies=True),
    "gmrf": About("The texture of each palette colour, as published."),
    "csd1": About("Colours, and how far each one spreads."),
    "csd2": About("Colours, and whether each is solid or speckled."),
    "csd3": About("Colours, and how each lies around its centre."),
    "pdq": About("Pictures whose PDQ hashes are within the usual distance.", is_optional=True),
}
METHODS = tuple(name for name, about in ABOUT.items() if not about.is_optional)
"""Those that a collection with the default features has."""
