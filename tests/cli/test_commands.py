"""The commands besides `index` and `serve`."""

import json
import lzma
import os
import shutil
import subprocess
import sys
import time

import pytest
from PIL import ImageOps

import palettedb
from palettedb.kernels import targets
from palettedb_core import Evaluation, Item, Metrics
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from paths import FIXTURES
from pictures import encoded, items, jpeg, photo, solid
from serving import COMMAND, environment, fill


@pytest.fixture
def cat(tmp_path, edited_cat):
    (tmp_path / "cat.jpg").write_bytes(edited_cat)
    return tmp_path / "cat.jpg"


def test_a_query_prints_a_table(cli, gallery_folder, cat):
    heading, first, *others = cli("query", gallery_folder, cat, "-k", 3).out.splitlines()
    assert heading.split() == ["Score", "Id", "Relation", "Match", "Metadata"]
    assert first.split()[1:4] == ["chelsea", "edited", "mirrored,"]
    assert ["lookalike" in line.split() for line in others] == [True, True]
    assert cli("query", gallery_folder, cat, "--level", "same").out == "No hits.\n"
    assert (
        cli("query", gallery_folder, cat, "-k", 2, "--offset", 1).out.splitlines()[1].split()
        == others[0].split()
    )
    assert (
        len(
            cli(
                "query", gallery_folder, cat, "--group-by", "even", "--where", '{"n": {"gte": 0}}'
            ).out.splitlines()
        )
        == 3
    )
    assert cli("query", gallery_folder, cat, "--where", '{"n": -1}').out == "No hits.\n"


def test_a_flip_is_not_called_a_mirror_and_a_turn(cli, gallery_folder, tmp_path):
    ImageOps.flip(photo("chelsea")).save(tmp_path / "flipped.png")
    said = cli("query", gallery_folder, tmp_path / "flipped.png", "-k", 1).out
    assert "flipped top to bottom" in said and "turned" not in said


def test_a_picture_inside_the_query_is_given_its_place(cli, gallery_folder, tmp_path):
    page = ImageOps.pad(photo("chelsea"), (900, 300), centering=(1, 0))
    page.save(tmp_path / "page.png")
    assert "in the query at" in cli("query", gallery_folder, tmp_path / "page.png", "-k", 1).out


def test_a_query_prints_a_list_of_hit_objects(cli, gallery_folder, cat):
    (hit,) = json.loads(cli("query", gallery_folder, cat, "--method", "copies", "--json").out)
    assert (hit["id"], hit["is_copy"], hit["metadata"]) == ("chelsea", True, {"kind": "photo"})
    assert (hit["relation"], hit["match"]["mirrored"], len(hit["box"])) == ("edited", True, 4)
    hits = json.loads(cli("query", gallery_folder, "--like", "coffee", "--min-score", 0.5, "--json").out)
    assert "coffee, small" in [hit["id"] for hit in hits]


def test_a_query_from_a_closed_stdin_is_one_clear_line(cli, gallery_folder, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)  # as Python leaves it after `<&-`
    status, _, err = cli("query", gallery_folder, "-")
    assert status != 0 and "stdin is closed" in err and err.count("\n") == 1


def test_colours_of_a_file_of_a_record_and_as_a_query(cli, db, tmp_path):
    (tmp_path / "navy.png").write_bytes(encoded(solid("navy"), "PNG"))
    db.index([Item("navy", tmp_path / "navy.png"), *items(3)])
    for subject in (tmp_path / "navy.png", "navy"):
        assert cli("colors", tmp_path / "db", subject).out.split()[-1] == "100%"
    for wanted in ("navy", "navy=100%", "#000080=1"):
        assert json.loads(cli("colors", tmp_path / "db", "--find", wanted, "--json").out)[0]["id"] == "navy"


def test_duplicates(cli, gallery_folder):
    assert cli("duplicates", gallery_folder, "--level", "edited").out.splitlines()[1].split()[:3] == [
        "1",
        "keep",
        "coffee",
    ]
    groups = json.loads(cli("duplicates", gallery_folder, "--level", "edited", "--json").out)
    assert [(group["keeper"], group["ids"]) for group in groups] == [("coffee", ["coffee", "coffee, small"])]


def test_delete_by_a_filter(cli, db, tmp_path):
    db.index(items(3))
    assert "no condition" in cli("delete", tmp_path / "db", "--where", "{}").err
    assert "either ids or --where" in cli("delete", tmp_path / "db").err
    assert cli("delete", tmp_path / "db", "--where", '{"even": true}').out == "Deleted 2 pictures.\n"


def test_info_says_what_an_earlier_releases_records_lack(cli, gallery_folder, tmp_path):
    assert "again" not in cli("info", gallery_folder).out
    old = fill(tmp_path / "old", {"data.mdb": lzma.decompress((FIXTURES / "format-1.mdb.xz").read_bytes())})
    said, facts = cli("info", old).out, palettedb.info(old)
    assert f"`same` needs: {facts.count} pictures. Index their files again" in said


def test_eval_prints_relations_and_levels(cli, gallery_folder, monkeypatch):
    metrics = Metrics(4, 1, 1, 0, 1)
    result = Evaluation("auto", metrics, {"crop": metrics}, (), 200, {"same": 3}, {"crop": {"edited": 4}})
    monkeypatch.setattr(palettedb.Database, "evaluate", lambda *arguments, **options: result)
    lines = [line.split() for line in cli("eval", gallery_folder).out.splitlines()]
    assert ["crop", "0", "0", "4", "0", "0"] in lines and ["same", "3", "1.5%"] in lines


def test_eval_by_edits_by_a_csv_file_and_by_folders(cli, gallery_folder, cat, db, tmp_path):
    table = cli("eval", gallery_folder, "--samples", 6).out.splitlines()
    assert table[0].split()[0] == "Edit" and ["all", "6"] in [line.split()[:2] for line in table]

    (tmp_path / "labels.csv").write_text("\ufeffQuery;Relevant\r\ncat.jpg;chelsea\r\n\r\nlost.jpg;rocket\r\n")
    out = cli("eval", gallery_folder, "--labels", tmp_path / "labels.csv").out
    assert out.splitlines()[1].split()[:3] == ["all", "1", "100.0%"]
    assert "lost.jpg" in out

    db.index(Item(f"{n}/{side}", jpeg(n, (side, side))) for n in range(3) for side in (100, 120))
    result = json.loads(cli("eval", tmp_path / "db", "--folders", "--json").out)
    assert (sorted(result["groups"]), result["overall"]["acc_at_1"]) == (["0", "1", "2"], 1)


def test_tune_and_reset(cli, db, blues, tmp_path):
    db.index(blues)
    quick = ("tune", tmp_path / "db", "-m", "gmrf", "--generations", 3, "--folders")
    out = cli(*quick, "--dry-run").out
    assert [line.split()[0] for line in out.splitlines()] == ["Held", "before", "after", "Parameters:", "Not"]
    assert json.loads(cli(*quick, "--refit-palette", "--json").out)["palette_refitted"]
    assert "fitted to this collection" in cli("info", tmp_path / "db").out
    assert cli("tune", tmp_path / "db", "--reset").status == 0
    assert json.loads(cli("info", tmp_path / "db", "--json").out)["palette_fitted"] is False


def test_delete_says_what_it_did_not_find(cli, db, tmp_path):
    db.index(items(2))
    assert cli("delete", tmp_path / "db", "p00000", "never").out == "Deleted 1 picture; 1 id not found.\n"
    assert list(db.ids()) == ["p00001"]


def test_check_fails_on_a_cut_file(cli, gallery_folder, tmp_path):
    assert cli("backup", gallery_folder, tmp_path / "copy").status == 0
    assert cli("check", tmp_path / "copy") == (0, "Checked 56 records: consistent.\n", "")
    data = shutil.copytree(tmp_path / "copy", tmp_path / "cut") / "data.mdb"
    os.truncate(data, data.stat().st_size // 2)
    outcome = cli("check", tmp_path / "cut")
    assert (outcome.status, len(outcome.err.splitlines())) == (1, 1)


def test_ids_and_metadata_stay_text(cli, db, tmp_path):
    loud = "[red]a[/red] :smile: \x1b[2J\x9b\r\n\u202e"
    db.index([Item(loud, jpeg(0), {loud: loud}), Item("twin", jpeg(0))])
    for command in (("query", "--like", "twin"), ("duplicates",), ("colors", loud + "?")):
        outcome = cli(command[0], tmp_path / "db", *command[1:])
        printed = outcome.out + outcome.err
        assert r"[red]a[/red] :smile: \x1b[2J\x9b\r\n\u202e" in printed
        assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "command",
    ["query x.jpg", "colors x.jpg", "duplicates", "tune", "eval", "info", "delete a", "backup b", "check"],
)
def test_a_mistyped_database_is_not_created(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    verb, *rest = command.split()
    outcome = cli(verb, "typo.db", *rest)
    assert (outcome.status, outcome.err.count("\n"), "typo.db" in outcome.err) == (1, 1, True)
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("quary DB", "No such command"),
        ("query", "Missing argument"),
        ("query DB", "either IMAGE or --like"),
        ("query DB lost.jpg", "'lost.jpg' cannot be read"),
        ("query DB DB", "has no picture"),
        ("query DB cat.jpg -k ten", "Invalid value for '-k'"),
        ("query DB cat.jpg -k 0", "at least 1"),
        ("query DB cat.jpg -m best", "the methods are"),
        ("query DB cat.jpg --where price<5", "not valid JSON"),
        ("query DB cat.jpg --where [1]", "JSON object"),
        ("query http://localhost cat.jpg", "grpc://host:port"),
        ("colors DB --find red=lots", "not a number"),
        ("eval DB --labels lost.csv", "lost.csv"),
        ("eval DB --folders", "sub-folder"),
        ("tune DB --reset --dry-run", "--reset goes with"),
        ("backup DB .", "exists"),
        ("colors DB cat.jpg --ignore-background", "go with --find"),
        ("serve new.db --token-file lost", "palettedb: lost: No such file"),
        ("index 127.0.0.1:1 cat.jpg", "grpc://host:port"),
        ("index grpc:/localhost:1 cat.jpg", "grpc://host:port"),
        ("backup DB grpc://localhost:1", "on this machine"),
        ("demo grpc://localhost:1", "server of its own"),
        ("index new.db lost", "no such folder"),
        ("index cat.jpg .", "cat.jpg"),
        ("index . cat.jpg", "holds other files"),
    ],
)
def test_a_mistake_gives_one_line(cli, gallery_folder, cat, monkeypatch, command, words):
    monkeypatch.chdir(cat.parent)
    outcome = cli(*(gallery_folder if word == "DB" else word for word in command.split()))
    (line,) = outcome.err.splitlines()
    assert line.startswith("palettedb: ")
    assert words in line
    assert (outcome.status > 0, outcome.out, os.listdir()) == (True, "", ["cat.jpg"])


def test_a_server_is_given_the_timeout_in_the_environment(cli, db, monkeypatch):
    monkeypatch.setattr(db, "info", lambda: time.sleep(0.3))
    with Server(db, Settings(port=0)) as server:
        for timeout, words in (("0.05", "Deadline"), ("soon", "number of seconds")):
            monkeypatch.setenv("PALETTEDB_TIMEOUT", timeout)
            outcome = cli("info", f"grpc://{server.address}")
            assert (outcome.status, words in outcome.err) == (1, True)


def test_joiners_are_spelling_rather_than_control(cli, db, tmp_path):
    name = "\u0645\u06cc\u200c\u0631\u0648\u0645.jpg"
    db.index([Item(name, jpeg(0)), Item("twin", jpeg(0))])
    assert name in cli("query", tmp_path / "db", "--like", "twin").out


def imported_by(*arguments, stdin=b""):
    """Run a command in a new interpreter, and give what it printed and the packages that it loaded."""
    command = [sys.executable, "-X", "importtime", "-m", "palettedb_cli", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, check=True, env=environment())
    assert b"Compiling" not in done.stderr
    modules = (line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines())
    return done.stdout.decode(), {module.partition(".")[0] for module in modules}


def test_help_loads_no_heavy_package():
    printed, packages = imported_by("--help")
    assert "duplicates" in printed
    assert packages & {"typer", "numpy", "numba", "grpc", "PIL", "rich"} == {"typer"}


def test_a_query_from_a_pipe_loads_neither_grpc_nor_sklearn(gallery_folder, edited_cat):
    printed, packages = imported_by("query", gallery_folder, "-", "--json", stdin=edited_cat)
    assert json.loads(printed)[0]["id"] == "chelsea"
    assert packages & {"numba", "grpc", "sklearn"} == {"numba"}


def test_a_first_run_says_what_it_is_waiting_for(gallery_folder, cat, tmp_path):
    cold = environment(NUMBA_CACHE_DIR=str(tmp_path / "empty"))
    with subprocess.Popen(
        [*COMMAND, "query", gallery_folder, cat], stderr=subprocess.PIPE, env=cold
    ) as query:
        first_line = query.stderr.readline()
        query.kill()
    assert first_line.startswith(b"Compiling the search kernels")


def test_the_demo_finds_its_edited_copy(cli, tmp_path):
    outcome = cli("demo", tmp_path / "demo.db")
    lines = outcome.out.splitlines()
    first_hit = lines[next(number for number, line in enumerate(lines) if line.startswith("Score")) + 1]
    assert (outcome.status, first_hit.split()[1:3]) == (0, ["chelsea.png", "edited"])


def test_compile_names_the_processor_and_leaves_nothing_for_a_query_to_compile(
    cli, gallery_folder, edited_cat
):
    outcome = cli("compile", "--native")
    assert (outcome.status, outcome.out) == (0, f"Compiled the kernels for {targets.own().processor}.\n")
    assert imported_by("query", gallery_folder, "-", "--method", "region", stdin=edited_cat)[0]
