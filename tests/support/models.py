"""The real models that tests use: the smallest of each kind. Their first use downloads them."""

import os
import shutil
from importlib.util import find_spec

import pytest

PICTURE_MODEL, TEXT_MODEL = "microsoft/resnet-18", "google/siglip-base-patch16-224"

needs_models = pytest.mark.skipif(
    not (find_spec("transformers") or os.environ.get("REQUIRE_MODELS")),
    reason="the tests of models need the `models` extra: run `make install-models`",
)


def copy_of(name, folder):
    """A folder of a model, which a test may change."""
    from palettedb.models.files import located
    from palettedb.models.loading import model_named

    return shutil.copytree(located(name, model_named(name).revision, may_download=False)[0], folder)
