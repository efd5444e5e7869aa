"""The main flows again, in Firefox. Playwright drives only a build of its own, so this takes Selenium."""

import pytest
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from browsers import PATIENCE_MS, program
from films import scene, video
from palettedb_core import Item
from palettedb_server.web.site import Site
from pictures import encoded, photo
from statements import statement

_IS_IN_VIEW = """const {left, right, top, bottom} = arguments[0].getBoundingClientRect();
const found = document.elementsFromPoint((left + right) / 2, (top + bottom) / 2);
return found.includes(arguments[0]);"""


class Page:
    """Each step waits until it can be done, since the page redraws as it goes."""

    def __init__(self, driver, folder):
        self.driver, self._folder = driver, folder

    def until(self, condition):
        wait = WebDriverWait(self.driver, PATIENCE_MS / 1000, 0.05, [WebDriverException, IndexError])
        return wait.until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def shows(self, selector, *texts):
        self.until(lambda: tuple(each.text for each in self.all(selector)[: len(texts)]) == texts)

    def has_in_view(self, selector, count=1):
        self.until(
            lambda: sum(self.driver.execute_script(_IS_IN_VIEW, it) for it in self.all(selector)) == count
        )

    def has_loaded(self, selector):
        self.until(lambda: {bool(it.get_property("naturalWidth")) for it in self.all(selector)[:2]} == {True})

    def press(self, name):
        path = f"//*[self::button or self::a][@aria-label='{name}' or .='{name}']"
        self.until(lambda: self.driver.find_element(By.XPATH, path).send_keys(Keys.ENTER) is None)

    def type(self, selector, *keys):
        self.until(lambda: self.all(selector)[0].send_keys(*keys) is None)

    def pick(self, name, content):
        (self._folder / name).write_bytes(content)
        self.type("#file", str(self._folder / name))


@pytest.fixture(scope="module")
def driver():
    options = FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)  # so that it calls nobody
    with Firefox(options, FirefoxService(program("geckodriver"))) as it:
        it.set_window_size(1280, 900)
        yield it


@pytest.fixture
def visit(driver, closing, tmp_path):
    def opened(db, route=""):
        driver.get(closing(Site(db, "album.db", 0)).url + route)
        page = Page(driver, tmp_path)
        page.has_in_view("nav [aria-current]")
        return page

    return opened


def test_browsing_filtering_and_back(visit, many):
    page = visit(many)
    page.has_loaded(".tile img")
    page.press("Filter by metadata")
    page.type("[name=field]", "n", Keys.TAB, "is at least", Keys.TAB, "100", Keys.ENTER)
    page.shows("#browse-count", "600 pictures in the filter. Click one to search from it.")
    page.type("#jump input", "p45", Keys.ENTER)
    page.shows(".tile:focus", "p450")
    ActionChains(page.driver).send_keys(Keys.ARROW_RIGHT, Keys.ENTER).perform()
    page.shows("#query-name", "p451")
    page.driver.back()
    page.has_in_view("[data-key='tile p451']:focus")


def test_a_file_a_part_of_it_and_colours(visit, album):
    page = visit(album)
    page.pick("cat.jpg", encoded(photo("chelsea")))
    page.shows(".verdict h2", "Found 1 copy")
    drag = ActionChains(page.driver).move_to_element_with_offset(*page.all("#canvas"), -110, -70)
    drag.click_and_hold().move_by_offset(170, 130).release().perform()
    page.shows(".verdict h2", "Found inside 1 picture")
    page.driver.refresh()
    page.shows("#search .id", "chelsea")
    page.press("Colours")
    page.press("Red")
    page.shows("#colors .id", "red and blue")


def test_details_of_a_receipt_and_of_a_clip(visit, db):
    frames = scene(1, 8)
    db.index([Item("receipt", encoded(statement(), quality=90)), Item("film", video(frames))])
    page = visit(db)
    page.pick("changed.jpg", encoded(statement("4871"), quality=90))
    page.press("Details of receipt")
    page.has_loaded(".pair img")
    page.press("Show the difference")
    page.has_in_view(".pair .zoomed .difference", 2)
    page.press("Swipe")
    page.has_in_view(".overlay .difference")
    page.press("Side by side")
    page.type("#detail [data-close]", Keys.ESCAPE)
    page.pick("clip.mp4", video(frames[20:60]))
    page.press("Details of film")
    page.shows(".track + .hint", "0:04.0", "0:08.0")
    page.has_loaded(".pair img")


def test_a_review_and_a_tune(visit, db):
    db.index(Item(f"coffee {side}", encoded(photo("coffee", side), quality=90)) for side in (600, 300))
    db.index(Item(name, photo(name)) for name in ("chelsea", "rocket", "astronaut"))
    page = visit(db, "#duplicates")
    page.press("Find duplicates")
    page.press("Keep this one: coffee 300")
    page.shows(".file.keeper .path", "coffee 300")
    assert db.duplicates()[0].keeper == "coffee 300"
    page = visit(db, "#tune?method=gmrf&samples=10")
    page.press("Start tuning")
    page.shows("#tune-metrics tbody th", "Found first")
