"""PDFs for tests, written object by object so that each odd part is under a test's control."""

import hashlib
import io
import random
import struct
import zlib
from dataclasses import dataclass

import pypdfium2 as pdfium

WORDS = (  # noqa: SIM905
    "the of and to in a is that for it as with was on be by at this have from or one had not but what all "
    "were when we there can an your which their said if do will each about how up out them then she many "
    "harbour invoice quarter schedule delivery agreement measure northern committee evidence rainfall"
).split()
_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


@dataclass
class Page:
    content: str
    entries: str = ""
    box: tuple = (0, 0, 595, 842)
    annotations: tuple = ()
    scan: object = None  # a PIL image that fills the page


def line(text, x=70, y=60, size=10, invisible=False):
    return f"BT /F {size} Tf {3 * invisible} Tr {x} {y} Td ({text}) Tj ET\n"


def prose(seed):
    """A heading, a chart, and paragraphs."""
    rng, top = random.Random(seed), 740
    content, chart_at = line(" ".join(rng.choices(WORDS, k=4)).title(), y=770, size=20), rng.randrange(4)
    for paragraph in range(5):
        if paragraph == chart_at:
            top -= 150
            for bar in range(rng.randint(4, 9)):
                color = " ".join(f"{rng.random():.2f}" for _ in range(3))
                content += f"{color} rg {80 + 48 * bar} {top + 20} 36 {rng.randint(15, 125)} re f 0 g\n"
        for _ in range(rng.randint(3, 6)):
            content += line(" ".join(rng.choices(WORDS, k=rng.randint(9, 15))), y=top, size=11)
            top -= 15
        top -= 14
    return content


def report(*seeds, **options):
    return pdf([Page(prose(seed)) for seed in seeds], **options)


def note(text):
    return f"/Subtype /Text /Rect [500 20 520 40] /Contents ({text})"


def field(value, entries=""):
    return f"/Subtype /Widget /FT /Tx /T (sum) /V ({value}) /DA (/F 9 Tf 0 g) /Rect [300 20 500 40] {entries}"


def pdf(pages, *, title="", attachment=None, xfa=None, script=None, password=None, padding=0):
    """With a `password` it is encrypted. An empty one leaves only the owner's."""
    objects, key = [b"", b""], None

    def add(body):
        objects.append(body if isinstance(body, bytes) else body.encode())
        return f"{len(objects)} 0 R"

    def stream(data, entries=""):
        data = zlib.compress(data)
        if key:
            data = _rc4(_md5(key + (len(objects) + 1).to_bytes(3, "little") + bytes(2))[:10], data)
        return add(
            f"<< {entries} /Filter /FlateDecode /Length {len(data)} >>\nstream\n".encode()
            + data
            + b"\nendstream"
        )

    trailer = f"/Info {add(f'<< /Title ({title}) >>')}"
    if password is not None:
        padded = (password.encode() + _PADDING)[:32]
        owner = _rc4(_md5((b"owner" + _PADDING)[:32])[:5], padded)
        key = _md5(padded + owner + struct.pack("<i", -64) + b"id")[:5]
        lock = f"/Filter /Standard /V 1 /R 2 /P -64 /O <{owner.hex()}> /U <{_rc4(key, _PADDING).hex()}>"
        trailer += f" /Encrypt {add(f'<< {lock} >>')} /ID [(id) (id)]"
    fonts = f"/Font << /F {add('<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>')} >>"
    kids, fields = [], []
    for page in pages:
        content, resources = page.content, fonts
        if image := page.scan:
            kind = f"/Subtype /Image /Width {image.width} /Height {image.height} /BitsPerComponent 8"
            scan = stream(image.convert("RGB").tobytes(), f"{kind} /ColorSpace /DeviceRGB")
            resources += f" /XObject << /S {scan} >>"
            content = f"q {page.box[2]} 0 0 {page.box[3]} 0 0 cm /S Do Q\n{content}"
        annotations = [add(f"<< /Type /Annot {each} >>") for each in page.annotations]
        fields += [it for it, each in zip(annotations, page.annotations, strict=True) if "/Widget" in each]
        entries = (
            f"/MediaBox [{' '.join(map(str, page.box))}] /Annots [{' '.join(annotations)}] {page.entries}"
        )
        parts = f"/Resources << {resources} >> /Contents {stream(content.encode())}"
        kids.append(add(f"<< /Type /Page /Parent 2 0 R {entries} {parts} >>"))
    catalog = "/Type /Catalog /Pages 2 0 R"
    if fields or xfa:
        packets = f"/XFA [(datasets) {stream(xfa)}]" if xfa else ""
        catalog += f" /AcroForm << /Fields [{' '.join(fields)}] /DR << {fonts} >> {packets} >>"
    if attachment:
        file = f"<< /Type /Filespec /F (a.xml) /EF << /F {stream(attachment)} >> >>"
        catalog += f" /Names << /EmbeddedFiles << /Names [(a.xml) {add(file)}] >> >>"
    if script:
        catalog += f" /OpenAction << /S /JavaScript /JS ({script}) >>"
    if padding:
        add(b"<< /Length %d >>\nstream\n%b\nendstream" % (padding, bytes(padding)))
    objects[0] = f"<< {catalog} >>".encode()
    objects[1] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>".encode()
    data, table = bytearray(b"%PDF-1.7\n"), f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(data)}\n%%EOF\n"
    return bytes(data) + (table + end).encode()


def drawn(data, page=1, dpi=100):
    with pdfium.PdfDocument(data) as document:
        return document[page - 1].render(dpi / 72).to_pil().copy()


def resaved(data):
    with pdfium.PdfDocument(data) as document:
        document.save(file := io.BytesIO())
    return file.getvalue()


def _md5(data):
    return hashlib.md5(data).digest()


def _rc4(key, data):
    box, j = list(range(256)), 0
    for i in range(256):
        j = (j + box[i] + key[i % len(key)]) % 256
        box[i], box[j] = box[j], box[i]
    out, j = bytearray(), 0
    for count, byte in enumerate(data, 1):
        j = (j + box[i := count % 256]) % 256
        box[i], box[j] = box[j], box[i]
        out.append(byte ^ box[(box[i] + box[j]) % 256])
    return bytes(out)
