import pytest

from palettedb_core import InvalidArgumentError, Label, labels, limits
from palettedb_core.errors import LimitError

PLAIN = 'query,relevant,group\n007,a/1.jpg,Café\n007,a/2.jpg,Café\n"b,c",crème.jpg,\n'
EXPECTED = [Label(("a/1.jpg", "a/2.jpg"), like="007", group="Café"), Label(("crème.jpg",), like="b,c")]


def read(folder, content):
    path = folder / "labels.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return labels.from_csv(path)


SAVED = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR alone": PLAIN.replace("\n", "\r"),
    "semicolons": "query;relevant;group\n007;a/1.jpg;Café\n007;a/2.jpg;Café\nb,c;crème.jpg;",
    "tabs": "query\trelevant\tgroup\n007\ta/1.jpg\tCafé\n007\ta/2.jpg\tCafé\nb,c\tcrème.jpg\n",
    "header case and spaces": PLAIN.replace("query,relevant,group", "Query, RELEVANT , Group"),
    "empty rows": "\n,,\n" + PLAIN.replace("\n", "\n\n,,\n"),
    "a title": "Labels of May\nsep=,\n" + PLAIN,
    "other columns": 'note,group,relevant,query\nx,Café,a/1.jpg,007\n,Café,a/2.jpg,007\n,,crème.jpg,"b,c"\n',
    "pasted twice": PLAIN + PLAIN,
    "group given once": PLAIN.replace("a/1.jpg,Café", "a/1.jpg,"),
    "group typed another way": PLAIN.replace("a/2.jpg,Café", "a/2.jpg,CAFE\u0301"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_file_reads_the_same_however_it_was_saved(tmp_path, form):
    assert read(tmp_path, SAVED[form]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header row"),
        ("picture,answer\na,b\n", "no header row with the columns query and relevant"),
        ("query,relevant\n", "no labels"),
        ("query,relevant,Query\na,b,c\n", "line 1: two columns are named query"),
        ("query,relevant\na,b\n\nc,\n", "line 4: the relevant cell is empty"),
        ("query,relevant\na,b\n,c\n", "line 3: the query cell is empty"),
        ("query,relevant\na,b,c\n", "line 2: more cells than the header"),
        ('query,relevant\na,"b\nc,d\n', "line 3: unexpected end of data"),
        ("query,relevant,group\na,b,cats\na,c,dogs\n", "line 3: the query 'a' is in the group 'dogs'"),
        (PLAIN.encode("cp1252"), "not UTF-8"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_csv_file_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        read(tmp_path, content)


def test_a_missing_csv_file_is_named(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"typo\.csv: No such file"):
        labels.from_csv(tmp_path / "typo.csv")


def test_a_query_is_a_file_beside_the_csv_or_else_a_stored_id(tmp_path):
    (tmp_path / "here.jpg").touch()
    assert read(tmp_path, "query,relevant\nhere.jpg,a\nstored.jpg,a\n") == [
        Label(("a",), image=tmp_path / "here.jpg"),
        Label(("a",), like="stored.jpg"),
    ]


def test_a_csv_file_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LABELS", 1)
    with pytest.raises(LimitError, match="more than 1 queries"):
        read(tmp_path, PLAIN)
    monkeypatch.setattr(limits, "FILE_BYTES", 20)
    with pytest.raises(LimitError, match="larger than the limit"):
        read(tmp_path, PLAIN)


def test_pictures_in_one_sub_folder_are_queries_for_one_another():
    found = labels.from_folders(["cats/2", "loose", "cats/1", "cats/wild/1", "loose too"])
    assert found == [Label(("cats/1", "cats/2"), like=id, group="cats") for id in ("cats/1", "cats/2")]


def test_groups_past_the_limit_thin_the_queries_but_not_the_answers(monkeypatch):
    monkeypatch.setattr(limits, "LABELS", 2)
    assert labels.from_groups([list("abcd")]) == [Label(tuple("abcd"), like=id) for id in "ac"]


@pytest.mark.parametrize(
    ("groups", "cause"), [(["ab"], "not the single id"), ([["a"], ["b"]], "two pictures")]
)
def test_groups_with_nothing_to_find_are_refused(groups, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        labels.from_groups(groups)
