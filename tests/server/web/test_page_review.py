"""The review of duplicates in a real browser. What it shows as spares is what its command moves."""

import os
import re
import shlex
from random import Random

import pytest
from PIL import ImageOps
from playwright.sync_api import expect

from driving import Held, add_filter, heading, open_view, press, verdict
from palettedb_cli.main import run
from palettedb_core import Item
from palettedb_core.reasons import REASONS
from palettedb_server.access import Tokens
from palettedb_server.settings import Settings
from palettedb_server.web import site
from pictures import encoded, jpeg, photo
from sidecars import film, xmp

SEQUENCES = int(os.environ.get("PALETTEDB_TEST_REVIEWS", 2))


@pytest.fixture
def library(db, tmp_path, album):
    """Files on disk, by id: three sizes of a coffee and its mirror image, and two identical cats."""
    folder = tmp_path / "Ann's holiday photos"
    folder.mkdir()
    pictures = {f"coffee {side}.jpg": photo("coffee", side) for side in (600, 450, 300)}
    pictures |= {"mirrored.jpg": ImageOps.mirror(photo("coffee", 300))}
    pictures |= dict.fromkeys(("cat.jpg", "cat (1).jpg"), photo("chelsea"))
    for name, image in pictures.items():
        (folder / name).write_bytes(encoded(image, quality=90))
    db.index(Item(name, folder / name, {"owner": "Ann's"}) for name in pictures)
    return {name: folder / name for name in pictures}


def file(page, id):
    return page.locator(f'[data-key="file {id}"]')


def roles(page):
    return page.locator(".file .role")


def choose(page, name):
    """By the keyboard, since a click where the last one was would pass for the second of a double click."""
    page.get_by_role("button", name=name, exact=True).first.press("Space")
    expect(page.locator("#groups")).not_to_have_attribute("aria-busy", "true")


@pytest.fixture
def review(visit, closing, db, album, tmp_path):
    """Opens the list of `db` at a level."""

    def opened(level="same"):
        page = visit(closing(site.Site(db, str(tmp_path / "db"), 0)), f"#duplicates?level={level}")
        expect(page.locator("#move-command")).to_be_visible()
        return page

    return opened


@pytest.fixture
def move(tmp_path):
    """Runs the page's command, and gives the files that left."""

    def moved(page):
        program, *words, _ = shlex.split(page.locator("#move-command").inner_text())
        before = list(tmp_path.glob("*photos/*"))
        assert (program, run([*words, str(tmp_path / "spares"), "--yes"])) == ("palettedb", 0)
        return {path for path in before if not path.exists()}

    return moved


def test_a_review_by_mouse_is_stored_and_its_command_moves_the_spares(
    visit, closing, reach, db, library, tmp_path
):
    page = visit(closing(site.Site(reach(db), str(tmp_path / "db"), 0)), "#duplicates")
    add_filter(page, "owner", "is", "Ann's")
    press(page, "Find duplicates")
    expect(page.locator("#duplicates-summary")).to_contain_text("2 groups, with 3 spares")
    members = [member for group in db.duplicates() for member in group.members]
    expect(page.locator(".path")).to_have_text([str(library[member.id]) for member in members])
    expect(page.locator(".file .badge")).to_have_text(["Same", "Same", "Identical"])
    expect(file(page, "coffee 300.jpg")).to_contain_text(re.compile(r"300 . 200 · JPEG · [\d.]+ kB"))
    expect(file(page, "coffee 300.jpg")).to_contain_text(f"The keeper {REASONS[members[1].reason]}.")

    press(page, "Keep this one: coffee 450.jpg")
    expect(file(page, "coffee 450.jpg")).to_contain_text("You chose it")
    press(page, "Not a duplicate: coffee 300.jpg")
    expect(roles(page)).to_have_text(["Spare", "Not a duplicate", "Keep", "Keep", "Spare"])
    press(page, "Not duplicates: group 2")
    expect(page.locator("#duplicates-summary")).to_contain_text("1 group, with 1 spare")
    assert [group.ids for group in db.duplicates()] == [("coffee 450.jpg", "coffee 600.jpg")]
    page.reload()
    expect(roles(page)).to_have_text(["Spare", "Not a duplicate", "Keep", *["Not a duplicate"] * 2])
    assert all(path.exists() for path in library.values())

    expect(page.locator("#move-warning")).to_be_hidden()
    program, *words = shlex.split(page.locator("#move-command").inner_text())
    assert (program, words[-2], "--where" in words) == ("palettedb", "--move-to", True)
    assert run([*words[:-1], str(tmp_path / "spares")]) == 0
    assert [name for name, path in library.items() if not path.exists()] == ["coffee 600.jpg"]


def test_a_review_by_keys_at_a_wider_level(visit, db, library):
    page = visit(db, "#duplicates")
    page.get_by_label("Level").select_option("edited")
    expect(page.locator(".file .badge")).to_have_text(["Same", "Same", "Edited", "Identical"])
    expect(page.locator("#move-warning")).to_be_visible()
    expect(page.locator("#move-command")).to_contain_text("--level edited")
    file(page, "coffee 600.jpg").focus()
    for key in ["ArrowDown"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="An edited copy")).to_contain_text("Mirrored")
    for key in ["Escape", "x", "ArrowRight", "ArrowDown", "k"]:
        page.keyboard.press(key)
    expect(roles(page)).to_have_text(["Keep", "Spare", "Spare", "Not a duplicate", "Spare", "Keep"])
    expect(file(page, "cat (1).jpg")).to_be_focused()
    assert [(it.keeper, len(it.ids)) for it in db.duplicates(level="edited")] == [
        ("coffee 600.jpg", 3),
        ("cat (1).jpg", 2),
    ]
    for key in ["n", "ArrowLeft", "u"]:
        page.keyboard.press(key)
    expect(roles(page)).to_have_text(["Keep", *["Spare"] * 3, *["Not a duplicate"] * 2])
    assert [len(group.ids) for group in db.duplicates(level="edited")] == [4]


def test_a_list_is_kept_for_a_reload_and_made_again_when_it_is_stale(visit, db, album, monkeypatch):
    db.index(Item(f"{n:02}{copy}", jpeg(n)) for n in range(26) for copy in "ab")
    held = Held(db, "duplicates")
    page = visit(held, "#duplicates")
    press(page, "Find duplicates")
    press(page, "Cancel")
    press(page, "Find duplicates")
    held.go_on.set()
    press(page, "Show more (2 groups left)")
    expect(file(page, "24a")).to_be_focused()
    held.go_on.clear()  # so that a second run would never end
    page.reload()
    expect(file(page, "24a")).to_be_focused()
    expect(file(page, "24a")).to_be_in_viewport()
    open_view(page, "Tune")
    page.go_back()
    expect(file(page, "24a")).to_be_in_viewport()

    held.go_on.set()
    db.delete("00a")
    expect(page.locator("#duplicates-summary")).to_contain_text("25 groups")
    monkeypatch.setattr(site, "REGROUPED", 10)
    db.delete([f"{n:02}b" for n in range(26)])
    page.reload()
    expect(verdict(page)).to_contain_text("has changed since this list was made")
    expect(page.get_by_text("No longer stored").first).to_be_attached()
    press(page, "Look again")
    expect(heading(page, "No duplicates at this level")).to_be_visible()


def test_a_read_only_token_cannot_choose(visit, remote, album):
    page = visit(
        remote(album, Settings(port=0, tokens=Tokens([], ["reader"])), token="reader"), "#duplicates"
    )
    press(page, "Find duplicates")
    press(page, "Keep this one: a small coffee")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Not stored.*with a read-write token"))
    expect(roles(page)).to_have_text(["Keep", "Spare"])


def test_a_second_keeper_replaces_the_first_and_leaves_a_parted_file_apart(library, review, move):
    page = review()
    for name in (
        "Keep this one: coffee 450.jpg",
        "Not a duplicate: coffee 300.jpg",
        "Keep this one: coffee 600.jpg",
    ):
        choose(page, name)
    expect(roles(page)).to_have_text(["Keep", "Not a duplicate", "Spare", "Keep", "Spare"])
    assert move(page) == {library["coffee 450.jpg"], library["cat (1).jpg"]}


def test_a_parting_outlasts_a_slow_double_click_and_can_be_undone_after_a_regroup(library, review, db):
    page = review()
    box = page.get_by_role("button", name="Not duplicates: group 1").bounding_box()
    point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(*point)
    expect(roles(page)).to_have_text([*["Not a duplicate"] * 3, "Keep", "Spare"])
    page.evaluate("() => { Date.now = ((now) => () => now() + 60000)(Date.now) }")
    page.mouse.click(*point)
    db.delete("cat (1).jpg")
    expect(roles(page)).to_have_text(["Not a duplicate"] * 3)
    expect(page.locator("#move-command")).to_be_hidden()
    page.reload()
    choose(page, "Forget choices: group 1")
    expect(roles(page)).to_have_text(["Keep", "Spare", "Spare"])


def test_the_spares_leave_the_list_when_they_move_and_return_with_restore(library, review, move, tmp_path):
    page = review()
    assert len(move(page)) == 3
    expect(heading(page, "No duplicates at this level")).to_be_visible()
    expect(page.locator("#duplicates-summary")).to_contain_text("3 files gone")
    assert run(["restore", str(tmp_path / "spares")]) == 0
    expect(page.locator("#duplicates-summary")).to_contain_text("2 groups, with 3 spares")


def test_a_command_moves_nothing_that_came_or_was_chosen_after_it_was_copied(library, review, db, tmp_path):
    _, *words, _ = shlex.split(review().locator("#move-command").inner_text())
    (late := library["cat.jpg"].with_name("cat (2).jpg")).write_bytes(library["cat.jpg"].read_bytes())
    db.index([Item(late.name, late)])
    db.choose(keep="coffee 300.jpg")
    assert run([*words, str(tmp_path / "spares")]) == 0
    assert [path.name for path in (late, *library.values()) if not path.exists()] == ["cat (1).jpg"]


def test_in_a_large_collection_a_choice_renews_its_own_group_alone(library, review, db, move, monkeypatch):
    monkeypatch.setattr(site, "REGROUPED", 2)
    page, asked, duplicates = review(), [], db.duplicates
    monkeypatch.setattr(
        db, "duplicates", lambda *it, **how: asked.append(how["only"]) or duplicates(*it, **how)
    )
    choose(page, "Keep this one: cat (1).jpg")
    expect(roles(page)).to_have_text(["Keep", "Spare", "Spare", "Spare", "Keep"])
    assert asked == [["cat (1).jpg", "cat.jpg"]]
    expect(verdict(page)).to_have_count(0)
    assert {path.name for path in move(page)} == {"coffee 450.jpg", "coffee 300.jpg", "cat.jpg"}
    expect(verdict(page)).to_contain_text("has changed since this list was made")
    expect(roles(page)).to_have_count(0)


@pytest.fixture
def clutter(db, album, tmp_path):
    """Twins, sizes, halves, a large picture with its enlargement, and files with companions."""
    coffee, cat, large = photo("coffee", 400), photo("chelsea"), photo("retina", 700)
    pictures = {"coffee": coffee, "coffee twin": coffee, "coffee crop": ImageOps.crop(coffee, 20)}
    pictures |= dict.fromkeys(("coffee small", "coffee small twin"), ImageOps.scale(coffee, 0.7))
    pictures |= {
        "cat": cat,
        "cat left": cat.crop((0, 0, 192, 255)),
        "cat right": cat.crop((192, 0, 384, 255)),
    }
    pictures |= {"large": large, "large twin": large, "large enlarged": ImageOps.scale(large, 1.5)}
    pictures |= dict.fromkeys(("live", "live backup", "live still", "live rated"), photo("rocket"))
    files = {f"{name}.jpg": encoded(image, quality=92) for name, image in pictures.items()}
    files |= {"live.mov": film(), "live backup.mov": film(), "live rated.xmp": xmp()}
    (folder := tmp_path / "photos").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    assert run(["index", str(tmp_path / "db"), str(folder)]) == 0
    return folder


def spares_shown(page, folder):
    lines = page.locator(".file.spare :is(.path, .companions)").all_inner_texts()
    return {folder / line.removeprefix("Goes with ") for line in lines}


def test_a_parted_twin_a_parted_half_and_an_enlargement_are_shown_as_they_fare(clutter, review, move):
    page = review("edited")
    halves = {clutter / "cat left.jpg", clutter / "cat right.jpg"}
    (half,) = spares_shown(page, clutter) & halves
    group = page.locator(".group", has=file(page, "cat.jpg"))
    choose(page, group.get_by_role("button", name="Not duplicates").get_attribute("aria-label"))
    choose(page, "Not a duplicate: coffee small.jpg")
    shown = spares_shown(page, clutter)
    assert shown & halves == halves - {half}
    assert shown.isdisjoint(
        clutter / f"{name}.jpg" for name in ("coffee small", "coffee small twin", "large")
    )
    assert clutter / "large enlarged.jpg" in shown and move(page) == shown


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_after_any_review_the_files_moved_are_the_spares_shown(clutter, review, db, move, seed):
    random, level = Random(seed), ("same", "edited")[seed % 2]
    page = review(level)
    for step in range(8):
        action = random.choice(["choose"] * 5 + ["reload", "regroup", "level"])
        if action == "choose":
            offered = page.locator("#groups [data-once]:visible")
            choose(page, random.choice(offered.evaluate_all("(all) => all.map((it) => it.ariaLabel)")))
        elif action == "reload":
            page.reload()
        elif action == "regroup":
            with page.expect_response(re.compile("/v1/review[?]")):
                db.update_metadata("cat.jpg", {"step": step})
        else:
            page.get_by_label("Level").select_option(level := {"same": "edited", "edited": "same"}[level])
        expect(page.locator("#move-command")).to_contain_text(f"--level {level}")
        expect(page.locator("#duplicates-state > *")).to_have_count(0)
    shown = spares_shown(page, clutter)
    assert shown and move(page) == shown
