"""Descriptions with right checksums, and contents that `describe` did not give."""

import zlib

import numpy as np
from PIL import Image, ImageDraw

import palettedb
from animations import animation
from films import scene, video
from palettedb.collection import descriptions
from palettedb.collection.schema import DEFAULT_FEATURES, schema_of
from palettedb.methods.copies.features import detail, provenance
from palettedb.methods.identity import IDENTITY
from palettedb.pictures.frames import frame_digest
from palettedb.pictures.picture import Picture
from palettedb.pictures.video.strip import Part
from palettedb_storage import layout, packing
from pictures import encoded, photo, solid, synthetic

FEATURES = (*DEFAULT_FEATURES, "pdq")
HEADERS = {"detail": detail._HEADER, "provenance": provenance._HEADER}
_NUMBERS = [0, 1, 2, 96, 97, 100, 101, 127, 129, 160, 255, 10_001, 2**16, 2**31, 2**32 - 1]
_VALUES = [*_NUMBERS, -1, 2**64, 10**400, 0.5, float("nan"), True, None, "", "ff", "PNG", "\0", [], [1], {}]


def files():
    """One of each kind. Some are of one size, so that the parts of one may pass for another's."""
    page, clear = Image.new("RGB", (320, 240), "white"), photo("coffee").resize((320, 240)).convert("RGBA")
    ImageDraw.Draw(page).text((9, 9), "Forty-two jugs of quince, boxed up by Liz\n" * 12, "black")
    clear.putalpha(Image.radial_gradient("L").resize(clear.size))
    frames = [synthetic(2), synthetic(3), solid("black", (128, 96)), synthetic(2)]
    return {
        "photo": encoded(photo().resize((320, 240))),
        "page": encoded(page, "PNG"),
        "clear": encoded(clear, "PNG"),
        "flat": encoded(solid("teal", (320, 240)), "PNG"),
        "tiny": encoded(synthetic(1, (40, 30)), "PNG"),
        "strip": encoded(synthetic(4).resize((700, 3))),
        "film": animation(frames),
        "book": animation(frames, "TIFF"),
        "video": video(scene(1, 4, size=(128, 96))),
    }


class Forgery:
    """A file's description, taken apart. Changes are to the frame `at`."""

    def __init__(self, file, thumbnails=True):
        features = FEATURES if thumbnails else None
        (item,) = palettedb.describe([palettedb.Item("a", file)], features, thumbnails)
        self.line, _, packed = item.description[: -layout.CHECKSUM_BYTES].partition(b"\n")
        self.schema, self.frames, self.at = schema_of(features, thumbnails), packing.unpack_frames(packed), 0

    def __bytes__(self):
        return self.sealed(packing.pack_frames(self.frames))

    def sealed(self, packed):
        return layout.with_checksum(descriptions._KEY, self.line + b"\n" + packed)

    @property
    def frame(self):
        return self.frames[self.at]

    def entry(self, **fields):
        self.frames = (*self.frames[: self.at], self.frame._replace(**fields), *self.frames[self.at + 1 :])

    def record(self, **fields):
        self.entry(record=self.frame.record._replace(**fields))

    def facts(self, **facts):
        self.record(facts={**self.frame.record.facts, **facts})

    def column(self, name, place, value):
        row = self.schema.unpack(self.frame.row)
        cells = row[name].reshape(-1)
        cells.view("u1" if cells.dtype == bool else cells.dtype)[place] = value
        self.entry(row=self.schema.pack(row))

    def extra(self, name, content):
        self.entry(extras={**self.frame.extras, name: content})

    def header(self, name, place, value):
        header, extra = HEADERS[name], self.frame.extras[name]
        fields = list(header.unpack_from(extra))
        fields[place] = value
        self.extra(name, header.pack(*fields) + extra[header.size :])

    def strip(self, **fields):
        self.extra("frames", Part.unpack(self.frame.extras["frames"])._replace(**fields).pack())

    def inflated(self, name, change):
        size, extra = HEADERS[name].size, self.frame.extras[name]
        self.extra(name, extra[:size] + zlib.compress(change(zlib.decompress(extra[size:]))))

    def claim(self, digest, size=None):
        """Another digest, or size, with the columns that go with it."""
        for number, frame in enumerate(self.frames):
            self.at = number
            width, height = size or (frame.record.width, frame.record.height)
            self.record(digest=(own := frame_digest(digest, self.at)), width=width, height=height)
            for name, cells in IDENTITY.describe(Picture(b"", width, height, own), {}).items():
                self.column(name, slice(None), cells)

    def mutate(self, random, other):
        """One change, perhaps with a part of the `other` forgery."""
        self.at = random.randrange(len(self.frames))
        frame, donor = self.frame, random.choice(other.frames)
        column, extra = random.choice(self.schema.names), random.choice(list(HEADERS))

        def spoilt(content):
            content, length = bytearray(content), min(random.choice([1, 1, 4, 64, 2**20]), len(content))
            start = random.randrange(len(content) - length + 1)
            noise = random.choice(
                [random.randbytes(length), bytes(length), b"\x7f" * length, b"\xff" * length]
            )
            content[start : start + length] = noise
            return bytes(content)

        def in_column():
            cells = self.schema.unpack(frame.row)[column].reshape(-1)
            kind = "u1" if cells.dtype == bool else cells.dtype
            self.column(column, slice(None), np.frombuffer(spoilt(cells.tobytes()), kind))

        def in_counts():  # their sum stays right
            counts = [("gmrf.outline", 0, 16), ("csd.count", 0, 16), ("colors.summary", 72, 24)]
            name, start, length = random.choice(counts)
            cells = self.schema.unpack(frame.row)[name].reshape(-1)[start : start + length].tolist()
            lumped = [sum(cells) % 256 if start else sum(cells) % 2**16, *[0] * (length - 1)]
            self.column(
                name, slice(start, start + length), random.sample(random.choice([cells, lumped]), length)
            )

        def in_facts():
            name = random.choice([*frame.record.facts, "times", "pages", "blank"])
            old, value = frame.record.facts.get(name), random.choice(_VALUES)
            if old and isinstance(old, list) and random.random() < 0.8:
                at = random.randrange(len(old))
                value = [*old[:at], value, *old[at + 1 :]]
            self.facts(**{name: value})

        def in_extra():
            if extra == "detail" or max(frame.record.width, frame.record.height) <= provenance.TINY_SIDE:
                self.inflated(extra, spoilt)

        def in_header():
            size, content = HEADERS[extra].size, frame.extras[extra]
            self.extra(extra, spoilt(content[:size]) + content[size:])

        def in_strip():
            if content := frame.extras.get("frames"):
                self.extra(
                    "frames",
                    spoilt(content[:24]) + content[24:] if random.random() < 0.5 else spoilt(content),
                )

        def in_size():
            width, height, zoom = frame.record.width, frame.record.height, random.choice([1, 2, 50])
            size = random.choice([(width * zoom + 1, height * zoom), random.choices(_NUMBERS, k=2)])
            self.claim(self.frames[0].record.digest, [side % 2**32 for side in size])

        def in_frames():
            self.frames = tuple(random.choices(self.frames, k=random.randint(1, 3)))
            self.claim(self.frames[0].record.digest)

        def with_row():
            self.entry(row=donor.row)
            self.claim(self.frames[0].record.digest)

        changes = [in_column] * 4 + [in_facts] * 2 + [in_size, in_frames, with_row]
        changes.append(lambda: self.claim(donor.record.digest))
        if self.schema.thumbnails:
            changes += [in_counts, in_extra, in_header, in_strip]
            changes.append(lambda: self.extra(extra, donor.extras[extra]))
            changes.append(lambda: self.entry(thumbnail=spoilt(frame.thumbnail)))
            changes.append(lambda: self.entry(thumbnail=donor.thumbnail))
        random.choice(changes)()
