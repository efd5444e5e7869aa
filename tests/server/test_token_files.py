"""What a token file grants, at a start and after each reload."""

from random import Random

import pytest

from palettedb_core import AccessError, InvalidArgumentError
from palettedb_server.access import Tokens, TokenSource
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.token_lines import TokenLine, read_file

BAD_LINES = [
    (" collections=blog", "is missing"),
    (" collections=", "is missing"),
    ("Collections=", "is missing"),
    (" collection=blog", "is missing"),
    (" colections=blog", "is missing"),
    ("hunter2collections=blog", "the space after it"),
    ("hunter2,collections=blog", "the space after it"),
    ("collections:blog", "is missing"),
    ("hunter2\u200bcollections=blog", "the space after it"),
    ("hunter2 collections=", "a token's line is"),
    ("hunter2 collections=blog,", "a token's line is"),
    ("hunter2 collections=${BLOG}", "a token's line is"),
    ("hunter2 collections=../x", "a token's line is"),
    ("hunter2 collections=blog shop", "a token's line is"),
    ("hunter2 collections = blog", "a token's line is"),
    ("hunter2 COLLECTIONS=blog", "a token's line is"),
    ("hunter2 collection=blog", "a token's line is"),
    ("hunter2 blog", "a token's line is"),
    ("hunter2 # collections=blog", "a line of its own"),
    ("hunter2 collections=blog # theirs", "a line of its own"),
    ('"${TOKEN}"', "is missing"),
    ("hunter2é", "printable ASCII"),
    ("${TOKEN}", "is missing"),
    ("$TOKEN collections=blog", "is missing"),
    ("%TOKEN%", "is missing"),
    ("{{token}}", "is missing"),
    ("<no value>", "is missing"),
    ('""', "is missing"),
    ("PALETTEDB_TOKEN=", "is missing"),
    ("null", "is missing"),
    ("None collections=blog", "is missing"),
    ("hunter2" * 200, "1,024"),
]


@pytest.mark.parametrize(("line", "cause"), BAD_LINES, ids=lambda value: value[:40])
def test_a_bad_line_is_named_and_not_quoted(tmp_path, line, cause):
    (file := tmp_path / "tokens").write_text(f"root\n{line}\n")
    with pytest.raises(InvalidArgumentError, match=f"tokens, line 2: .*{cause}") as caught:
        Tokens.of([TokenSource(read_file(file), writes=True)])
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    "content",
    [
        b"cm9vdA+/==\nshop collections=a,b",
        b"\xef\xbb\xbfcm9vdA+/==\r\n\r\nshop collections=a,b\r\n",
        b"# caf\xe9\rcm9vdA+/== \r\tshop\tcollections=a, b\r",
        "cm9vdA+/==\nshop\u00a0collections=a,b\n".encode(),
        b"cm9vdA+/==\n# old\x0cgone\nshop\x0bcollections=a,b\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (file := tmp_path / "tokens").write_bytes(content)
    assert read_file(file).checked() == [TokenLine("cm9vdA+/=="), TokenLine("shop", frozenset("ab"))]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32"])
def test_a_file_in_wide_characters_is_refused(tmp_path, encoding):
    (file := tmp_path / "tokens").write_text("root\n", encoding)
    assert read_file(file) == ([], [f"{file} is not UTF-8 text; save it as that"])


@pytest.mark.parametrize("token", ["x7!kQ#2p&^", "$9a,Zq*", "id:s3cr3t", "k=v1Zq", "{a8;Q}z"])
def test_a_password_managers_token_is_taken_as_it_is(token):
    assert Tokens([token]).check(f"Bearer {token}", writes=True).collections is None


def test_a_token_given_twice_must_agree_with_itself():
    assert Tokens(["a", "a"]).for_peers == "a"
    with pytest.raises(InvalidArgumentError, match="given twice"):
        Tokens(["a", "a collections=shop"])


def test_a_client_reads_its_token_as_the_server_does(db, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PALETTEDB_TOKEN_FILE", str(file := tmp_path / "tokens"))
    with Server(db, Settings(port=0, tokens=Tokens(["mine"]))) as server:
        file.write_text("# ours\nmine\tcollections=shop\nother\n")
        assert cli("info", f"grpc://{server.address}").status == 0
        file.write_text(" collections=shop\nmine\n")
        assert "line 1: the token, or the space" in cli("info", f"grpc://{server.address}").err


WORDS = ("a", "b", "c", "d", "e")
TRIED = (*WORDS, "", "hunter2", "collections=blog", "null", "${TOKEN}")


def write_at_random(random, file):
    """Gives the (token, collections) that it lists, and whether it also has a bad line."""
    file.unlink(missing_ok=True)
    if random.random() < 0.1:
        return [], False
    listed = [
        (word, random.choice([None, None, "x", "xy"])) for word in random.sample(WORDS, random.randrange(4))
    ]
    listed += random.choice([[], [], [], [("a", "y")]])
    gap = random.choice([" ", "\t", "   "])
    lines = [word + (f"{gap}collections={','.join(names)}" if names else "") for word, names in listed]
    bad = [random.choice(BAD_LINES)[0]] if random.random() < 0.3 else []
    lines += [*bad, "", f"# {random.choice(WORDS)}"]
    random.shuffle(lines)
    encoding = random.choice(["utf-8"] * 6 + ["utf-8-sig"] * 3 + ["utf-16"])
    file.write_bytes(random.choice(["\n", "\r\n", " \n "]).join(lines).encode(encoding))
    return ([], False) if encoding == "utf-16" else (listed, bool(bad))


def reference(files, before, has_collections):
    """By token, whether it writes and its collections."""
    rights = {}
    for word in WORDS:
        said = {
            ((writes, names and frozenset(names)), is_marred)
            for writes, (listed, is_marred) in files.items()
            for token, names in listed
            if token == word
        }
        if len({right for right, _ in said}) == 1:
            (right, _), *_ = said
            is_marred = any(is_marred for _, is_marred in said)
            if has_collections if right[1] else (not is_marred or before.get(word) == right):
                rights[word] = right
    return rights


def in_force(tokens):
    rights = {}
    for word in TRIED:
        try:
            grant = tokens.check(f"Bearer {word}", writes=False)
        except AccessError:
            continue
        rights[word] = grant.writes, grant.collections
    return rights


@pytest.mark.parametrize("seed", range(6))
def test_any_run_of_reloads_leaves_what_a_plain_reference_says(tmp_path, seed):
    random, has_collections = Random(seed), seed > 0
    tokens, expected = Tokens(["a"]), {"a": (True, None)}
    for _ in range(150):
        files = {writes: write_at_random(random, tmp_path / str(writes)) for writes in (True, False)}
        sources = [TokenSource(read_file(tmp_path / str(writes)), writes) for writes in files]
        tokens, problems = tokens.reloaded(sources, has_collections)
        expected = reference(files, expected, has_collections)
        assert tokens and in_force(tokens) == expected
        unlimited = [word for word, (_, names) in expected.items() if names is None]
        assert tokens.for_peers in (unlimited or [None])

        is_clean = all(
            listed and not is_marred and all(word in expected for word, _ in listed)
            for listed, is_marred in files.values()
        )
        assert bool(problems) != is_clean
        if is_clean:
            assert in_force(Tokens.of(sources)) == expected
        elif has_collections:
            with pytest.raises(InvalidArgumentError):
                Tokens.of(sources)
