"""A collection's model: filling in, searching by it, and going on without it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import palettedb
from models import PICTURE_MODEL, TEXT_MODEL, copy_of, needs_models
from palettedb import InvalidArgumentError, Item, Label
from palettedb.collection import embedding, filling
from palettedb.methods.copies import search as copy_search
from palettedb.models import loading
from pictures import encoded, items, jpeg, photo, photos, solid, synthetic
from serving import environment

pytestmark = needs_models


def ids_of(hits):
    return [hit.id for hit in hits]


def refusal(call, *arguments, **options):
    with pytest.raises(InvalidArgumentError) as caught:
        call(*arguments, **options)
    return caught.value


@pytest.fixture
def runs(monkeypatch):
    """The size of each batch that a model is given."""
    from palettedb.models.encoder import Encoder

    loading.model_named(PICTURE_MODEL)
    sizes, run = [], Encoder.pictures
    monkeypatch.setattr(Encoder, "pictures", lambda self, it: sizes.append(len(it)) or run(self, it))
    return sizes


@pytest.fixture
def new_process(monkeypatch):
    """Forgets the models that are loaded."""

    def forget():
        monkeypatch.setattr(loading, "_loaded", {})
        monkeypatch.setattr(loading, "_failed", {})
        embedding._warn.cache_clear()

    return forget


def tinted(image, color):
    return ImageOps.colorize(image.convert("L"), "black", color)


def test_it_fills_in_from_thumbnails_and_carries_on_after_a_stop(db, runs, monkeypatch):
    monkeypatch.setattr(filling, "COMMIT_RECORDS", 4)
    db.index([*items(10), Item("bare", vectors={"v": [1]})])

    def stop(progress):
        if progress.stage == "embedding" and progress.done:
            db.update_metadata("p00009", {"late": True})
            assert db.query(jpeg(9), level="same")[0].id == "p00009"
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        db.add_model(PICTURE_MODEL, progress=stop)
    assert db.info().lacking["model"] == 6 and runs == [4]
    assert len(db.query(synthetic(99))) == 10  # those that wait are still lookalikes
    told = []
    db.add_model(PICTURE_MODEL, progress=told.append)
    assert runs == [4, 1, 4, 2] and (told[-1].stage, told[-1].done, told[-1].total) == ("embedding", 6, 6)
    info = db.info()
    assert (info.model.name, info.model.length, len(info.model.revision)) == (PICTURE_MODEL, 512, 40)
    assert "model" not in info.lacking and db.get("p00009").metadata["late"] and db.check().problems == ()


def test_a_picture_is_embedded_once_and_never_for_a_verdict(db, runs):
    db.add_model(PICTURE_MODEL)
    db.index([*items(3), Item("twin", jpeg(0))], skip_copies=True)
    db.index(items(3))
    db.set_metadata("p00000", {})
    db.add_feature("pdq")
    assert runs == [3] and "model" not in db.info().lacking
    for options in ({"level": "edited"}, {"level": "same"}, {"method": "copies"}, {"method": "similar"}):
        assert db.query(jpeg(1), **options)[0].id == "p00001"
    db.query(like="p00001"), db.compare(jpeg(1), jpeg(2)), db.duplicates(level="related")
    assert runs == [3]
    assert db.query(jpeg(1), method="meaning")[0].score == pytest.approx(1, abs=1e-3)
    db.index(db.describe(items(1, 5)))
    assert runs == [3, 1, 1] and "model" not in db.info().lacking


def test_a_model_that_comes_during_an_index_misses_no_record(db):
    def given():
        yield from items(2)
        db.add_model(PICTURE_MODEL)

    assert db.index(given()).indexed == 2 and "model" not in db.info().lacking


@pytest.fixture(scope="module")
def cats(tmp_path_factory):
    """Parts of each photo in other colours, so that meaning and colour disagree."""
    with palettedb.open(tmp_path_factory.mktemp("cats")) as db:
        db.add_model(PICTURE_MODEL)
        for name in ("chelsea", "coffee", "brick", "grass"):
            image = photo(name)
            for n, color in enumerate(("red", "lime", "blue", "yellow")):
                part = image.crop((n * image.width // 9, 0, (n + 6) * image.width // 9, image.height))
                db.index([Item(f"{name}/{color}", encoded(tinted(part, color)), {"color": color})])
        yield db


def test_copies_come_first_and_lookalikes_by_meaning(cats):
    by_meaning = cats.query(like="chelsea/red", method="meaning", k=4)
    assert {id.partition("/")[0] for id in ids_of(by_meaning)} == {"chelsea"}
    assert {hit.metadata["color"] for hit in cats.query(like="chelsea/red", method="similar", k=3)} == {"red"}
    hits = cats.query(like="chelsea/red", k=16)
    lookalikes = [hit for hit in hits if hit.relation == "lookalike"]
    others = [
        it for it in cats.query(like="chelsea/red", method="meaning", k=16) if it.id in ids_of(lookalikes)
    ]
    assert hits[0].relation == "identical" and hits[-len(lookalikes) :] == lookalikes
    assert [hit.score for hit in lookalikes] == pytest.approx([0.79 * hit.score for hit in others])


def test_the_models_nearest_are_candidates_for_the_verdict(db, monkeypatch):
    db.index([Item("cat", encoded(photo("chelsea"))), *items(3)])
    for name in ("shortlist", "close_shortlist"):  # as if the cat were lost among a million
        monkeypatch.setattr(copy_search, name, lambda *_: np.empty(0, np.int64))
    monkeypatch.setattr(copy_search.same, "near_layouts", lambda *_: np.empty(0, np.int64))
    db.drop_feature("similar")
    cropped = encoded(ImageOps.mirror(ImageOps.crop(photo("chelsea"), 30)))
    assert db.query(cropped) == []
    db.add_model(PICTURE_MODEL)
    assert (db.query(cropped)[0].id, db.query(cropped)[0].relation) == ("cat", "edited")


def test_tune_weighs_meaning_against_colour_from_labels(cats):
    ids = list(cats.ids())
    labels = [Label([it for it in ids if it.endswith(id.partition("/")[2])], like=id) for id in ids]
    before = cats.evaluate("meaning", labels).overall.acc_at_1
    result = cats.tune("meaning", labels, generations=5)
    assert result.applied and result.parameters["meaning"] < 0.9
    assert cats.info().parameters["auto"]["meaning"] == result.parameters["meaning"]
    assert before < 0.5 < cats.evaluate("meaning", labels).overall.acc_at_1
    cats.reset_tuning()
    by_file = [Label(each.relevant, cats.thumbnail(each.like)) for each in labels[:4]]
    tuned = cats.tune("auto", by_file, generations=1, samples=4, dry_run=True).parameters
    assert "meaning" in tuned and tuned.items() >= cats.info().parameters["similar"].items()
    cats.collection.store_weights("meaning", {"meaning": 0})
    cats.collection.store_weights("similar", {"texture": 2})
    assert cats.query(like=ids[0], method="meaning") == cats.query(like=ids[0], method="similar")
    cats.reset_tuning()


def test_words_find_pictures_and_frames(db):
    named = {name: photos()[name] for name in ("astronaut", "chelsea", "brick")}
    db.index(Item(name, encoded(image), {"name": name}) for name, image in named.items())
    grass, coffee = (photo(name).resize((160, 120)) for name in ("grass", "coffee"))
    db.index([Item("film", encoded(grass, "GIF", save_all=True, append_images=[coffee], duration=500))])
    db.add_model(TEXT_MODEL)
    db.index(Item(f"{color} cat", tinted(photo("chelsea"), color)) for color in ("red", "blue"))
    assert db.query(text="An  ASTRONAUT")[:1] == db.query(text="an astronaut", k=1)
    assert db.query(text="an astronaut")[0].id == "astronaut"
    assert db.query(text="a cat", where={"name": {"exists": True}})[0].id == "chelsea"
    (hit,) = db.query(text="a cup of coffee", k=1)
    assert (hit.id, hit.relation, hit.spans[0].start) == ("film", "lookalike", 0.5)
    for color in ("red", "blue"):
        assert db.query(text="a cat", colors=[color])[0].id == f"{color} cat"
    assert ids_of(db.query(encoded(named["brick"]), text="an astronaut", k=2)) == ["brick", "astronaut"]
    assert len(db.query(text="a brick wall, " * 200)) == 6  # more than the model reads


def test_pictures_of_any_shape_are_embedded(db):
    db.add_model(PICTURE_MODEL)
    shapes = (1, 1), (3, 160), (160, 3), (900, 1)
    report = db.index(
        [*(Item(str(it), solid("teal", it)) for it in shapes), Item("a", Image.new("LA", (9, 9)))]
    )
    assert report.indexed == 5 and "model" not in db.info().lacking


def test_without_its_model_a_collection_says_so_and_goes_on(db, tmp_path, new_process, caplog):
    folder = copy_of(PICTURE_MODEL, tmp_path / "model")
    db.index(items(3))
    db.add_model(folder)
    by_meaning = db.query(like="p00001")
    moved = folder.rename(tmp_path / "moved")
    new_process()
    for error in (refusal(db.query, jpeg(1), method="meaning"), refusal(db.index, items(1, 5))):
        assert error.reason == "missing_model" and "no such folder" in error.message
    assert [hit.relation for hit in db.query(jpeg(1))] == ["identical", "lookalike", "lookalike"]
    assert str(folder) in caplog.text and db.query(like="p00001") == by_meaning and db.count() == 3
    db.add_model(moved)
    assert db.info().model.name == str(moved) and db.query(like="p00001") == by_meaning

    config = moved / "preprocessor_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"size": 128}))
    new_process()
    assert "have changed" in refusal(db.query, jpeg(1), method="meaning").message
    assert "drop_feature" in refusal(db.add_model, PICTURE_MODEL).message
    db.collection.store_weights("meaning", {"meaning": 0.1})
    db.drop_feature("model")
    assert db.info().model is None and "meaning" not in db.info().parameters["auto"]
    db.add_model(moved)
    assert db.query(like="p00001") != by_meaning and "model" not in db.info().lacking
    assert db.info().parameters["auto"]["meaning"] > 0.9


def test_what_the_cache_lacks_of_a_model_is_downloaded(db, tmp_path, monkeypatch, new_process):
    from huggingface_hub import constants, hf_hub_download

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    hf_hub_download(PICTURE_MODEL, "config.json")
    new_process()
    db.add_model(PICTURE_MODEL)
    assert [path.name for path in tmp_path.rglob("*.safetensors")] == ["model.safetensors"]


def test_neither_a_pickle_nor_a_folders_code_is_run(db, tmp_path):
    import torch
    from safetensors.torch import load_file

    pickled, coded = (copy_of(PICTURE_MODEL, tmp_path / name) for name in ("pickled", "coded"))
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    (coded / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (coded / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    for folder in (pickled, coded, tmp_path, "no such/name/at all"):
        assert refusal(db.add_model, folder).reason == "missing_model"
    assert not (tmp_path / "ran").exists() and db.info().model is None


@pytest.mark.parametrize("kind", ["no pooler", "no weights", "text alone"])
def test_no_vector_comes_from_random_weights(tmp_path, kind, new_process):
    import transformers
    from safetensors.torch import save_file

    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    if kind == "text alone":
        transformers.BertModel(transformers.BertConfig(**small)).save_pretrained(tmp_path)
    else:
        transformers.ViTForImageClassification(transformers.ViTConfig(**small)).save_pretrained(tmp_path)
    shutil.copy(copy_of(PICTURE_MODEL, tmp_path / "other") / "preprocessor_config.json", tmp_path)
    if kind == "no weights":
        save_file({}, tmp_path / "model.safetensors")

    def vector():
        new_process()
        return loading.encoder_of(loading.model_named(str(tmp_path))).pictures([np.asarray(synthetic(1))])

    if kind == "no pooler":
        assert (vector() == vector()).all()
    else:
        assert ("lack" if kind == "no weights" else "does not embed pictures") in refusal(vector).message


def test_what_a_model_cannot_do_is_refused(db, tmp_path):
    db.add_model(PICTURE_MODEL)
    assert "does not read text" in refusal(db.query, text="a cat").message
    assert "drop_feature" in refusal(db.add_model).message
    with palettedb.open(tmp_path / "hashes", thumbnails=False) as hashes:
        assert "keeps none" in refusal(hashes.add_model, PICTURE_MODEL).message


def test_torch_is_imported_at_the_first_use_and_a_downloaded_model_needs_no_network(db, tmp_path):
    db.index(items(2))
    db.add_model(PICTURE_MODEL)
    program = """
import socket, sys, palettedb, palettedb_cli.main, palettedb_server.server
with palettedb.open(sys.argv[1]) as db:
    thumbnail = db.thumbnail("p00000")
    assert db.query(like="p00000") and db.query(thumbnail, level="edited") and db.info().model
    assert not {"torch", "transformers", "huggingface_hub"} & sys.modules.keys()
    socket.getaddrinfo = socket.socket.connect = lambda *_: sys.exit("it used the network")
    assert db.query(thumbnail, method="meaning")[0].id == "p00000"
"""
    ended = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "db"], capture_output=True, text=True, env=environment()
    )
    assert (ended.returncode, ended.stderr) == (0, "")
