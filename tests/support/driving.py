"""What the browser tests do to the page, and a database whose long calls can be held."""

import re
import threading
from base64 import b64encode

from playwright.sync_api import expect

from palettedb_core import CancelledError, Progress
from palettedb_core.cancellation import checkpoint

MARKUP = '<img src=x onerror="document.title=1"> & a/b?c=%20#d+é'

_FILE_EVENT = """([kind, names, content]) => {
    const [files, bytes] = [new DataTransfer(), Uint8Array.from(atob(content), (it) => it.charCodeAt(0))];
    for (const name of names) files.items.add(new File([bytes], name));
    const options = {bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files};
    document.body.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


def file_event(page, kind, name, content, others=()):
    page.evaluate(_FILE_EVENT, [kind, [name, *others], b64encode(content).decode()])


def pick(page, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Search by picture").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def add_filter(page, field, condition, value=None):
    press(page, "Filter by metadata")
    page.get_by_label("Field", exact=True).fill(field)
    page.get_by_label("Condition").select_option(label=condition)
    if value is not None:
        page.get_by_label("Value").fill(value)
    press(page, "Add filter")


def ids_shown(page):
    return page.locator("section:visible .id")


def heading(page, words):
    return page.get_by_role("heading", name=words)


def verdict(page):
    return page.locator("section:visible .verdict h2")


def start_tuning(page):
    page.locator("#tune").get_by_label("Method").select_option("gmrf")
    page.get_by_label("Samples").fill("40")
    press(page, "Start tuning")


def drag(page, area, start, end):
    """Between two points, as fractions of an element."""
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    start, end = ((box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def until(page, condition):
    """Waits for a JavaScript expression. The page's policy forbids `wait_for_function` to evaluate one."""
    page.evaluate(f"""async () => {{
        for (const began = performance.now(); !({condition}); await new Promise(requestAnimationFrame)) {{
            if (performance.now() - began > 120000) throw new Error("it never came true");
        }}
    }}""")


def pictures_are_loaded(page, selector):
    until(
        page,
        f"""[...document.querySelectorAll({selector!r})].filter((it) => {{
            const {{top, bottom, width}} = it.getBoundingClientRect();
            return width && bottom > 0 && top < innerHeight;
        }}).reduce((all, it) => all !== false && it.complete && it.naturalWidth > 0, undefined)""",
    )


def color_of(image):
    """Of the middle of a picture, as the page has it."""
    return image.evaluate("""async (it) => {
        await it.decode();
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        context.drawImage(it, 0, 0, 1, 1);
        return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    }""")


def outlined(frame, kind=".box"):
    """Where the outline is drawn on the screen, as fractions of the picture under it."""
    expect(frame).to_have_attribute("style", re.compile("--ratio"))
    picture, box = frame.locator("img").first.bounding_box(), frame.locator(kind).first.bounding_box()
    left, top = (box["x"] - picture["x"]) / picture["width"], (box["y"] - picture["y"]) / picture["height"]
    return left, top, left + box["width"] / picture["width"], top + box["height"] / picture["height"]


class Held:
    """A real database whose tune pauses after its third generation, and whose `calls` wait to start."""

    def __init__(self, db, *calls):
        self._db, self.calls, self.waiting = db, calls, threading.Event()
        self.go_on, self.cancelled = threading.Event(), threading.Event()

    def __getattr__(self, name):
        if name in self.calls:
            self._wait()
        return getattr(self._db, name)

    def tune(self, *arguments, progress, **options):
        def pausing(report):
            progress(report)
            if report.fitness is not None and report.done == 3:
                self._wait(lambda: progress(Progress(report.stage, report.done, report.total)))

        return self._db.tune(*arguments, progress=pausing, **options)

    def _wait(self, meanwhile=checkpoint):
        self.waiting.set()
        try:
            while not self.go_on.wait(0.02):
                meanwhile()
        except CancelledError:
            self.cancelled.set()
            raise


def shades_of(image):
    """A picture as the page has it, in 24 x 24 greens."""
    return image.evaluate("""async (it) => {
        const options = {resizeWidth: 24, resizeHeight: 24, resizeQuality: "high"};
        const context = new OffscreenCanvas(24, 24).getContext("2d");
        context.drawImage(await createImageBitmap(it, options), 0, 0);
        return [...context.getImageData(0, 0, 24, 24).data.filter((shade, at) => at % 4 === 1)];
    }""")


def read_filters(page, rows):
    """For each field, condition and typed value: the filter's JSON, or why it was refused."""
    return page.evaluate(
        """async (rows) => {
            const {filterOf} = await import("/static/js/values.js");
            const {get} = await import("/static/js/api.js");
            const {fields} = await get("fields");
            const read = (row) => filterOf(fields, ...row).then((it) => it.json, (it) => it.message);
            return Promise.all(rows.map(read));
        }""",
        rows,
    )
