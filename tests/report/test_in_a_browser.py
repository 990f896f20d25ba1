import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from imgattr_dist import train
from tests.support.pages import KINDS, MARKUP
from tests.support.stores import made_store, write_sheet

pytestmark = pytest.mark.slow

PHONE, DESK = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
UNFOLD = "document.querySelectorAll('details').forEach(one => one.open = true)"
CUT_OFF = """[...document.querySelectorAll('main *')].filter(one => {
    const box = one.getBoundingClientRect();
    return box.width && (box.right > innerWidth || box.left < 0);
}).map(one => one.outerHTML.slice(0, 80))"""
# The least contrast, as WCAG counts it, between any text and what lies behind it.
LEAST_CONTRAST = """() => {
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((one) => ((one / 255 + .055) / 1.055) ** 2.4)
        .reduce((sum, one, place) => sum + one * [.2126, .7152, .0722][place], .05);
    const behind = (one) => {
        const colour = getComputedStyle(one).backgroundColor;
        return colour === 'rgba(0, 0, 0, 0)' || one.matches('.fifths li') ? behind(one.parentElement) : colour;
    };
    const worded = [...document.querySelectorAll('main *')].filter((one) =>
        [...one.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim()));
    return Math.min(...worded.map((one) => {
        const style = getComputedStyle(one);
        const ratio = light(one instanceof SVGElement ? style.fill : style.color) / light(behind(one));
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a page with no network. Any request, error or alert fails the test."""
    contexts, trouble = [], []

    def opened(path, viewport=DESK, **options):
        contexts.append(browser.new_context(offline=True, viewport=viewport, **options))
        page, url = contexts[-1].new_page(), path.as_uri()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda problem: trouble.append(problem))
        page.on("request", lambda sent: sent.url == url or sent.url.startswith("data:") or trouble.append(sent.url))
        page.goto(url)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not trouble


@pytest.mark.parametrize("kind", KINDS)
def test_on_a_phone_the_answers_come_first_and_nothing_is_cut_off(made, opened, kind):
    page = opened(made(kind).path, PHONE)
    first = page.locator(".answers, #matches .card").first.bounding_box()
    assert first["y"] + first["height"] < PHONE["height"]
    page.evaluate(UNFOLD)
    for _ in range(3):  # Tables are stacked a frame after they are measured.
        page.evaluate("new Promise(requestAnimationFrame)")
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate("[...document.querySelectorAll('main img')].every(image => image.naturalWidth > 0)")


@pytest.mark.parametrize("kind", KINDS)
def test_text_is_legible_in_the_light_and_in_the_dark(made, opened, kind):
    page, papers = opened(made(kind).path), []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LEAST_CONTRAST) >= 4.5
        papers.append(int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]))
    assert papers[0] > 240 and papers[1] < 40


@pytest.mark.parametrize("kind", KINDS)
def test_print_is_a_brief_with_the_answer_and_the_accuracy(made, opened, kind):
    page = opened(made(kind).path, color_scheme="dark")
    pdf = page.pdf(format="A4")
    assert 1 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 5 and len(pdf) < 3e6
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert all(one.is_visible() for one in page.locator(".answers, #short-list, #accuracy, .print-only").all())
    assert not page.locator("#attributes").is_visible()


@pytest.mark.parametrize("viewport", [DESK, PHONE])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "noise"])
def test_a_picture_opens_large_and_is_browsed_by_keyboard(made, opened, kind, viewport):
    page = opened(made(kind).path, viewport)
    pictures, viewer = page.locator("section .picture"), page.locator("#viewer")
    names = [pictures.nth(place).locator("img").get_attribute("alt") for place in (0, 1)]
    pictures.first.focus()
    page.keyboard.press("Enter")
    assert viewer.locator("h2").text_content() == names[0] and viewer.locator("dd").count() > 0
    assert viewer.locator("img").bounding_box()["width"] > 2 * pictures.first.bounding_box()["width"]
    assert viewer.bounding_box()["height"] <= viewport["height"]
    page.keyboard.press("ArrowRight")
    assert viewer.locator("h2").text_content() == names[1]
    page.keyboard.press("Escape")
    expect(viewer).to_be_hidden()
    expect(pictures.nth(1)).to_be_focused()


def test_the_large_picture_has_its_label_and_prediction_and_answers_the_mouse(made, opened):
    page, predictions = opened(made("score").path), made("score").csv("predictions").set_index("image")
    viewer = page.locator("#viewer")
    page.locator(".driver .picture").nth(2).click()
    for button in ("Next", "Next", "Previous"):
        viewer.get_by_role("button", name=button).click()
        row = predictions.loc[viewer.locator("h2").text_content()]
        assert viewer.locator("dt").all_text_contents()[:2] == ["Label", "Predicted"]
        assert viewer.locator("dd").all_text_contents()[:2] == [f"{row.observed:.1f}", f"{row.predicted:.1f}"]
    viewer.get_by_role("button", name="Close").click()
    expect(viewer).to_be_hidden()
    page.locator(".driver .picture").first.click()
    page.mouse.click(5, 5)
    expect(viewer).to_be_hidden()


@pytest.mark.parametrize("viewport", [DESK, PHONE])
def test_every_attribute_can_be_found_and_sorted(made, opened, viewport):
    page, attributes = opened(made("score").path, viewport), made("score").csv("attributes")
    table = page.locator("#attributes")

    def shown():
        return table.locator("tbody tr:not([hidden]) code").all_text_contents()

    assert len(shown()) == 25 and table.locator("output").text_content() == f"Showing 25 of {len(attributes):,}"
    effects = attributes.set_index("attribute").effect
    table.get_by_role("button", name="Effect").press("Enter")
    assert shown() == list(effects.nsmallest(25).index)
    table.get_by_role("button", name="Effect").press("Enter")
    assert shown() == list(effects.nlargest(25).index)
    assert table.locator("[aria-sort=descending]").text_content() == "Effect"
    table.get_by_role("searchbox").fill("Concept_DÓG driver")
    assert shown()[0] == "concept_dog"
    table.get_by_role("searchbox").fill(MARKUP)
    assert not shown() and table.locator("output").text_content() == "No attribute matches"
    table.get_by_role("searchbox").fill("made up.")
    table.get_by_role("button", name="Show all").click()
    assert sorted(shown()) == sorted(attributes.attribute[attributes.family == "made"])
    expect(table.locator("tbody tr:not([hidden])").nth(25)).to_be_focused()


@pytest.mark.parametrize("kind", KINDS)
def test_users_text_stays_text_also_once_the_script_has_moved_it(made, opened, kind):
    page = opened(made(kind).path, PHONE)
    for picture in page.locator(".picture:has([alt*=onerror]):visible").all()[:1]:
        picture.click()
        assert "<img src=x onerror" in page.locator("#viewer h2").text_content()
    assert "<img src=x onerror" in page.text_content("body")
    assert page.locator("[onerror]").count() == 0 and page.locator("script").count() == 1


def test_without_scripts_every_attribute_and_picture_is_there(made, opened):
    page = opened(made("classes").path, java_script_enabled=False)
    assert page.locator("#attributes tbody tr:visible").count() == 6 and not page.get_by_role("searchbox").is_visible()
    assert page.locator(".fitting img:visible").count() == 8


def test_pictures_come_from_a_bucket_too(bucket, opened, tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 3))
    images = made_store(bucket.store, x, pictures=bucket.images)
    labels = write_sheet(tmp_path / "labels.csv", image=images, y=x[:, 0] + x[:, 1] / 2)
    train(bucket.store, labels, tmp_path / "run", target="y", models="lasso", folds=2)
    page = opened(tmp_path / "run/report.html")
    page.locator(".driver .picture").first.click()
    assert page.locator("#viewer img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
    assert page.locator("#viewer h2").text_content() in images and page.locator(".absent, .note").count() == 0
