"""Dataclasses and options survive their messages, field for field."""

from contextlib import suppress
from dataclasses import fields
from typing import get_type_hints

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import palettedb
import palettedb_client
import palettedb_core
from palettedb_core import (
    RELATIONS,
    Box,
    CheckReport,
    ColorShare,
    Comparison,
    DuplicateGroup,
    Evaluation,
    Failure,
    Hit,
    Info,
    InvalidArgumentError,
    Match,
    Member,
    Metrics,
    PagePair,
    Point,
    Progress,
    Record,
    Skipped,
    Span,
    TuneResult,
)
from palettedb_core.arguments import checker
from palettedb_core.options import OPTION_NAMES, QueryKeywords, QueryOptions
from palettedb_proto import convert, values, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.verbs import VERBS

BOX, METRICS = Box(0, 0.25, 0.5, 1), Metrics(3, 0.1, 0.2, 0.3, 0.4)
MATCH = Match(True, True, -90, BOX, Box(0, 0, 0, 0), (Point(-1, 0), Point(0, 0)), (BOX, BOX))
FAILURE = Failure("a", "damaged", "cut short")
EXAMPLES = [
    (pb.Hit, Hit("a", 0.5, True, {"n": [1, "x"], "on": True}, MATCH, "same")),
    (pb.Hit, Hit("a", 0, False, {}, spans=(Span(0, 0.5, 1, 1.5),), pages=(PagePair(2, 1),))),
    (pb.Record, Record("a", {}, 0, 0, "", pdq="0f" * 32, frames=3)),
    (pb.InfoResponse, Info(1, 2, 3, 4, 5, True, {}, 0, (), ("pdq",), False, {"pdq": 2}, 7)),
    (pb.CompareResponse, Comparison(0.5, False, MATCH, "related")),
    (pb.ItemResult, Skipped("a", "b", "identical")),
    (pb.DuplicateGroup, DuplicateGroup(("a",), (Member("a", "identical", 3, 4, 2**33),))),
    (pb.Record, Record("a", {"n": 1.5}, 3, 4, "ff", "here", (ColorShare("#000000", 1),), has_detail=False)),
    (pb.InfoResponse, Info(1, 2, 3, 4, 5, True, {"z": {"x": 1.0}, "a": {}}, lacking_detail=6)),
    (pb.Progress, Progress("searching", 1, 2, 0.0, {"x": 1.0})),
    (pb.Progress, Progress("checking", 0, 0)),
    (pb.CheckReport, CheckReport(1, ("bad",))),
    (pb.TuneResult, TuneResult("auto", {"x": 1.0}, METRICS, METRICS, True, True, (0.5,), (FAILURE,))),
    (
        pb.Evaluation,
        Evaluation("auto", METRICS, {"z": METRICS}, (FAILURE,), 9, {"same": 0}, {"z": {"edited": 2}, "": {}}),
    ),
]


def sent(message):
    return type(message).FromString(message.SerializeToString())


@pytest.mark.parametrize(("kind", "value"), EXAMPLES, ids=lambda each: type(each).__name__)
def test_a_result_survives_its_message(kind, value):
    assert convert.read(type(value), sent(convert.fill(kind(), value))) == value


def test_groups_keep_their_order_and_numpy_s_scalars_pass():
    levels = {name: np.int64(1) for name in RELATIONS}
    evaluation = Evaluation("auto", METRICS, levels=levels)
    assert tuple(convert.read(Evaluation, convert.fill(pb.Evaluation(), evaluation)).levels) == RELATIONS
    assert convert.fill(pb.Hit(), Hit("a", np.float32(0.5), np.True_, {})).is_copy


scalars = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text()


@given(st.dictionaries(st.text(), scalars | st.lists(scalars, max_size=4), max_size=4))
def test_any_metadata_survives_a_message(metadata):
    item = pb.Item()
    values.metadata_to(metadata, item.metadata)
    assert repr(values.metadata_from(sent(item).metadata)) == repr(dict(sorted(metadata.items())))


def test_what_an_older_server_does_not_send_has_its_default():
    assert convert.read(Info, pb.InfoResponse()).thumbnails and convert.read(Record, pb.Record()).frames == 1
    assert not convert.read(Info, pb.InfoResponse(thumbnails=False)).thumbnails


@pytest.mark.parametrize("name", ["query", "query_batch"])
def test_every_option_travels(name):
    options = QueryOptions(3, "copies", {"n": {"eq": 1}}, 0.0, True, "same", "listing", 20)
    assert all(getattr(options, field.name) != field.default for field in fields(options))
    for each in (options, QueryOptions()):
        request = sent(VERBS[name].request(each.keywords()))
        assert QueryOptions(**VERBS[name].arguments(request, without="images")) == each


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_no_argument_is_lost_on_its_way(verb):
    """A field without presence cannot tell a zero, a false or an empty string from the default."""
    for name, parameter in verb.sent.items():
        field = verb.rpc.input_type.fields_by_name[name]
        if field.is_repeated or field.message_type or parameter.default is parameter.empty:
            continue
        with suppress(InvalidArgumentError):
            zero = checker(parameter.annotation)(field.default_value)
            assert field.has_presence or zero == parameter.default, name


def test_every_call_of_the_service_is_a_verb_s():
    calls = {rpc.name for rpc in wire.SERVICE.methods}
    assert calls - {verb.rpc.name for verb in VERBS.values()} == {
        "FindUnchanged",
        "StreamedRead",
        "StreamedWrite",
    }


@pytest.mark.parametrize("features", [None, [], ["pdq", "copies"]])
def test_no_features_differ_from_the_default_ones(features):
    verb = VERBS["create_collection"]
    request = sent(verb.request(verb.bind("a", features, thumbnails=False)))
    assert {"features": None} | verb.arguments(request) == {
        "name": "a",
        "features": features,
        "thumbnails": False,
    }


def test_the_typed_keywords_are_the_options_that_have_no_position():
    hints = get_type_hints(QueryOptions)
    assert get_type_hints(QueryKeywords) == {name: hints[name] for name in OPTION_NAMES[4:]}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"k": 0}, "at least 1"),
        ({"method": None}, "unknown method"),
        ({"where": [1]}, "mapping"),
        ({"min_score": 2}, "0 to 1"),
        ({"level": "copy"}, "identical, same, edited"),
        ({"group_by": ["a"]}, "must be a string"),
        ({"offset": -1}, "at least 0"),
        ({"offset": 10**6}, "past the limit"),
    ],
    ids=str,
)
def test_options_check_themselves(option, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        QueryOptions(**option)


@pytest.mark.parametrize("package", [palettedb, palettedb_client])
def test_both_packages_export_the_shared_names(package):
    assert {"SAME", "RELATIONS", "Member", "Point", *palettedb_core.__all__} <= set(package.__all__)
    assert all(hasattr(package, name) for name in package.__all__)
