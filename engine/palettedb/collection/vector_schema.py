"""What a schema says of its named vectors and of its model, and how it gains them."""

from collections.abc import Mapping

from palettedb.collection.schema import extended, length_in, statement_of
from palettedb.methods.vectors.feature import MODEL, NAMED, VectorFeature, is_vector
from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Model
from palettedb_storage import Schema


def vector_lengths(schema: Schema) -> dict[str, int]:
    """By the names that callers have given."""
    named = ((name, each) for name, each in schema.features.items() if name.startswith(NAMED))
    return {name.removeprefix(NAMED): length_in(name, each) for name, each in sorted(named)}


def model_in(schema: Schema) -> Model | None:
    if (stated := schema.features.get(MODEL)) is None:
        return None
    return Model(stated["name"], stated["revision"], length_in(MODEL, stated), stated["reads_text"])


def with_vector_names(lengths: Mapping[str, int], schema: Schema) -> Schema:
    """A name that it has keeps its length, and those past the limit are left out."""
    known = vector_lengths(schema)
    new = [name for name in lengths if name not in known][: limits.VECTOR_NAMES - len(known)]
    return extended(schema, {NAMED + it: statement_of(VectorFeature(NAMED + it, lengths[it])) for it in new})


def with_model(model: Model, schema: Schema) -> Schema:
    """The same files may come under another name, as when their folder has moved."""
    if (own := model_in(schema)) and own.revision != model.revision:
        raise other_model(own)
    about = {"name": model.name, "revision": model.revision, "reads_text": model.reads_text}
    return extended(schema, {MODEL: statement_of(VectorFeature(MODEL, model.length)) | about})


def other_model(own: Model) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"this collection has the model {own.name!r} at revision {own.revision[:12]}, whose vectors mean "
        'nothing to another; first drop_feature("model"), or `palettedb drop-feature DB model`'
    )


def only_gains_vectors(old: Schema, new: Schema) -> bool:
    """Then every row stays as it is, and lacks them."""
    kept = {name: each for name, each in new.features.items() if name in old.features or not is_vector(name)}
    return kept == old.features and new.thumbnails == old.thumbnails
