import json
from pathlib import Path

import pytest
from playwright.sync_api import expect
from transformers import AutoModelForCausalLM

import cskspec
from cskspec.analysis.reducer import Reducer
from tests.browser import chromium, needs_chromium
from tests.studio.conftest import MARKUP
from tests.studio.test_exploring import until

pytestmark = needs_chromium
PATIENCE = 60_000  # milliseconds


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a studio's page. By the test's end it must have had no error or dialog, and have asked no one else."""
    page, problems = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or problems.append(sent.url))

    def visited(studio):
        page.goto(studio.address)
        expect(page.locator(".plot :is(.open, .bk-Plot)")).to_have_count(4)
        return page

    yield visited
    page.close()
    assert problems == []


def settle(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def lasso_left_of(page, share):
    """Draws round the stems' plot as far as this share of its width."""
    box = page.locator("#stem-plot").bounding_box()
    for step, (x, y) in enumerate([(0.02, 0.02), (share, 0.02), (share, 0.98), (0.02, 0.98), (0.02, 0.05)]):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if step == 0:
            page.mouse.down()
    page.mouse.up()


def test_from_a_lasso_to_a_compiled_patch(start, visit, gpt2):
    studio = start()
    page, points = visit(studio), studio("points")
    across = sorted(x for x, _ in points["stem"])
    gap = max(range(3, 9), key=lambda place: across[place + 1] - across[place])
    edge = (across[gap] + across[gap + 1]) / 2
    inside = [index for index, (x, _) in enumerate(points["stem"]) if x < edge]
    mistakes = studio("rows", indices=[index for index in inside if not points["right"][index]])

    lasso_left_of(page, (edge + 0.04) / 1.08)
    expect(page.locator("#filters > b")).to_have_text(f"{len(inside)} of 12 questions")
    assert page.evaluate("Bokeh.documents[0].roots()[0].x_range.end") < 1  # zoomed to it
    page.click("#shares .wrong")
    expect(page.locator("#rows .clipped")).to_have_text([row["text"] for row in mistakes])
    press(page, f"Bookmark {len(mistakes)} mistake")

    page.click("#tabs >> text=Edit")
    expect(page.locator("#bookmark-table tbody tr")).to_have_count(len(mistakes))
    expect(page.locator("#spec-text")).to_contain_text("fix:")
    press(page, "Compile")
    expect(page.locator(".verdict")).to_contain_text(f"Fixed {len(mistakes)} of {len(mistakes)}")
    expect(page.locator(".figures")).to_contain_text(f"on {12 - len(mistakes)} other questions")
    expect(page.locator("#bookmark-table td:nth-child(4) .right")).to_have_count(len(mistakes))
    patch = Path(page.inner_text(".path"))
    with cskspec.patched(AutoModelForCausalLM.from_pretrained(gpt2), patch):
        assert cskspec.read_header(patch).modules
    with page.expect_popup() as report:
        page.click("text=Full report")
    expect(report.value.locator("#rows tr")).to_have_count(12)  # which the report's own script draws
    report.value.close()

    press(page, "Explore the patched model")
    page.click(f'#rows [data-key="{mistakes[0]["index"]}"]')
    expect(page.locator(".choices .chosen.right")).to_contain_text(mistakes[0]["wanted"])
    expect(page.locator(".comparison")).to_contain_text(f"Base✕{mistakes[0]['said']}")
    press(page, "Lift the filter: changed by the patch")
    right = {}
    for model in ("base", "patched"):
        right[model] = studio("points", model=model)["right"]
        page.click(f'[data-key="Model {model}"]')
        expect(page.locator("#shares .right")).to_have_text(f"{sum(right[model])} right")
    assert right["patched"] != right["base"]

    page.goto("about:blank")
    changes = studio("selection", filters={"changed": True})["listed"]
    assert start(patch=patch)("selection", filters={"changed": True})["listed"] == changes


def test_mend_from_the_page(start, visit, files, gpt2):
    cskspec.train_editor(gpt2, files["data"], "editor.safetensors", steps=2, edits=6, rank=2)
    page = visit(start(editor="editor.safetensors"))
    press(page, "mistakes")
    page.click("#tabs >> text=Edit")
    page.select_option("[data-key=Method]", "mend")
    expect(page.locator("#spec-text")).to_contain_text("editor: ../../editor.safetensors")
    press(page, "Compile")
    expect(page.locator(".verdict")).to_contain_text("Fixed")
    assert json.loads(Path("cskspec-studio/spec-1/report.json").read_text("utf-8"))["method"] == "mend"
    expect(page.locator('[data-key="Model patched"]')).to_be_enabled()


def test_the_page_does_not_wait_for_umap_or_need_the_sentence_model(start, visit, monkeypatch, tmp_path):
    monkeypatch.setenv("CSKSPEC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Reducer, "is_compiling", True)
    (tmp_path / "vectors.txt").write_text("no vectors")
    studio = start(vectors=tmp_path / "vectors.txt")
    page = visit(studio)
    note = page.get_by_text("until UMAP has been compiled")
    expect(note).to_be_visible()
    expect(page.locator("#clusters .empty b")).to_be_visible()
    until(lambda: studio("status")["explained"] == 12)
    monkeypatch.setattr(Reducer, "is_compiling", False)
    expect(note).to_be_hidden()
    expect(page.locator("#alert")).to_be_hidden()


def test_the_views_are_linked_and_markup_stays_text(start, visit):
    page = visit(start())
    count, tooltip = page.locator("#filters > b"), page.locator("#tooltip")

    press(page, "AtLocation")
    expect(count).to_have_text("5 of 12 questions")
    press(page, "Fewer clusters of Question stems")
    expect(page.locator('.glyph[data-key^="stems"]')).to_have_count(3)
    settle(page)
    glyph = page.locator('.glyph[data-key="stems 0"]')
    size = glyph.locator(".title .figure").inner_text()
    glyph.click()
    expect(count).to_have_text(f"{size} of 12 questions")
    press(page, "Clear all")

    page.fill("#search", "eight NOUN")
    expect(page.locator(".stem .match")).to_have_text(["eight", " ", "legs"])
    page.fill("#search", "swim")
    expect(page.locator(".stem .word").last).to_have_text("in")  # the spans count an emoji as one
    expect(page.locator(".stem")).to_have_text(MARKUP)
    expect(page.locator(".stem .concept")).to_have_text("fish")
    settle(page)
    page.hover(".choices li.right")
    expect(tooltip).to_contain_text("fish AtLocation → water")
    page.locator("#stem-plot .overlay .open").hover(force=True)
    expect(tooltip).to_contain_text(MARKUP)
    expect(page.locator("#target-plot .overlay line")).to_have_count(5)

    press(page, "Edit and run")
    page.fill("#question textarea", "<i>fish</i> live in " + "cold " * 300)
    page.keyboard.press("Enter")
    expect(page.locator("#question .problem")).to_contain_text("tokens")
    page.fill("#question textarea", "<i>fish</i> live in")
    press(page, "Add a choice")
    page.keyboard.type("river\n")
    expect(page.locator(".stem")).to_have_text("<i>fish</i> live in")
    expect(page.locator(".choices li")).to_have_count(4)
    page.click("#question .bookmark")
    page.click("#tabs >> text=Edit")
    expect(page.locator("#bookmark-table .link")).to_have_text("<i>fish</i> live in")
    assert page.locator("body :is(img, script)").count() == 0


def test_statements_without_knowledge(start, visit, tmp_path):
    (tmp_path / "data.csv").write_text("statement,label\ncats eat fish,true\nice is hot,false\ncows drink oil,false\n")
    page = visit(start(data=tmp_path / "data.csv", knowledge=None))
    expect(page.locator("#relations")).to_contain_text("No knowledge base")
    expect(page.locator("#target-caption")).to_have_text("Objects")
    expect(page.locator(".stem .word")).to_have_text(["cats", "eat", "fish"])
    expect(page.locator(".choices .text")).to_contain_text(["true", "false"])
    expect(page.locator('.glyph[data-key^="stems"]')).to_have_count(3)
    page.select_option("[data-key=Projection]", label="Transformed")
    expect(page.locator("#stem-caption")).to_contain_text("Too few right answers")
    page.click("#instance-title")
    page.keyboard.press("j")
    expect(page.locator(".stem")).to_have_text("ice is hot")
