"""Which pairs of frames make two records copies."""

import pytest

from palettedb.collection.frame_verdict import FrameVerdict
from palettedb.collection.timeline import STILL, Showing, Timeline
from palettedb.methods.base import Found
from palettedb.methods.copies.verification.matches import UNMOVED

FILM = Timeline(tuple(Showing(0, 100 * n, 100 * n + 100, n) for n in range(4)), 4, footage=(0, 1, 2, 3))


def relation(scores, query=FILM, match=UNMOVED):
    """Of a row of scores for each frame of the query, against FILM's. 0 is no match."""
    pairs = {
        (ours, its): Found(its, score, "same" if score > 0.99 else "edited", match)
        for ours, row in enumerate(scores)
        for its, score in enumerate(row)
        if score
    }
    return FrameVerdict(query, FILM, 0, lambda pair: None).of(pairs).relation


def test_frames_that_all_resemble_one_moment_are_no_copy_of_the_rest():
    assert relation([[0.92, 0.85, 0.84, 0.83]] * 4) == "related"
    assert relation([[0.92, 0.91, 0.92, 0.91]] * 4) == "edited"


def test_a_caption_on_some_frames_is_an_edit():
    assert relation([[0.995, 0, 0, 0], [0, 0.995, 0, 0], [0, 0, 0.9, 0.84], [0, 0, 0.84, 0.9]]) == "edited"


def test_a_frame_that_is_the_same_as_one_stands_for_no_other():
    assert relation([[0.995, 0.98, 0.98, 0.98], *[[0.98, 0, 0, 0]] * 3]) == "related"


@pytest.mark.parametrize(
    ("score", "match", "expected"),
    [(0.81, UNMOVED, "related"), (0.83, UNMOVED, "edited"), (0.81, None, "edited")],
)
def test_the_best_of_many_frames_must_do_more_than_pass_unless_hashes_decide(score, match, expected):
    assert relation([[0, score, 0.805, 0]], STILL, match) == expected


def test_a_picture_must_be_clearly_like_a_pdfs_page_and_keeps_its_rank_if_not():
    page = Timeline((Showing(1, 0, 0, 0),), texts=("a" * 32,))

    def verdict(query, score):
        return FrameVerdict(query, page, 0, lambda pair: None).of(
            {(0, 0): Found(0, score, "edited", UNMOVED)}
        )

    found = [verdict(STILL, score) for score in (0.8, 0.83, 0.85)]
    assert [each.relation for each in found] == ["related", "related", "edited"]
    assert 0.799 < found[0].score < found[1].score < 0.8
    assert verdict(page, 0.8).relation == "edited"
