from palettedb import Item
from palettedb.tuning.refit import fitted_palettes
from palettedb_core.methods import METHODS
from pictures import encoded, photos


def test_a_refit_and_a_reset_leave_every_methods_scores_as_they_were(db):
    files = {name: encoded(image, "PNG") for name, image in list(photos(200).items())[:6]}
    db.index(Item(*each) for each in files.items())

    def scores():
        return {
            method: [
                [(hit.id, hit.score) for hit in db.query(file, method=method)] for file in files.values()
            ]
            for method in METHODS
        }

    before = scores()
    db.collection.refit(fitted_palettes(db.collection), {})
    refitted = scores()
    db.reset_tuning()
    assert scores() == before != refitted
    for method in ("csd1", "csd2", "csd3", "gmrf", "similar"):
        assert [hits[0] for hits in refitted[method]] == [(id, 1.0) for id in files], method
