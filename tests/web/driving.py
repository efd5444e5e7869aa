"""What the browser tests do to the page, and a database whose long calls can be held."""

import threading
from base64 import b64encode

from playwright.sync_api import expect

from palettedb_core import CancelledError, Progress
from palettedb_core.cancellation import checkpoint

MARKUP = '<img src=x onerror="document.title=1"> & a/b?c=%20#d+é'

_FILE_EVENT = """([kind, name, content]) => {
    const files = new DataTransfer();
    files.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))], name));
    const options = {bubbles: true, cancelable: true, clipboardData: files, dataTransfer: files};
    document.body.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""


def file_event(page, kind, name, content):
    page.evaluate(_FILE_EVENT, [kind, name, b64encode(content).decode()])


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


def outlined(frame):
    """Where the outline is drawn on the screen, as fractions of the picture under it."""
    expect(frame.locator("img")).to_have_js_property("complete", True)
    picture, box = frame.locator("img").bounding_box(), frame.locator(".box").bounding_box()
    left, top = (box["x"] - picture["x"]) / picture["width"], (box["y"] - picture["y"]) / picture["height"]
    return left, top, left + box["width"] / picture["width"], top + box["height"] / picture["height"]


class Held:
    """A real database whose tune pauses after its third generation, and whose queries wait to start."""

    def __init__(self, db):
        self._db = db
        self.go_on, self.cancelled = threading.Event(), threading.Event()

    def __getattr__(self, name):
        return getattr(self._db, name)

    def query(self, *arguments, **options):
        self._wait()
        return self._db.query(*arguments, **options)

    def duplicates(self, *arguments, **options):
        self._wait()
        return self._db.duplicates(*arguments, **options)

    def tune(self, *arguments, progress, **options):
        def pausing(report):
            progress(report)
            if report.fitness is not None and report.done == 3:
                self._wait(lambda: progress(Progress(report.stage, report.done, report.total)))

        return self._db.tune(*arguments, progress=pausing, **options)

    def _wait(self, meanwhile=checkpoint):
        try:
            while not self.go_on.wait(0.02):
                meanwhile()
        except CancelledError:
            self.cancelled.set()
            raise
