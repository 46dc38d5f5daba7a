import json
import re

import pytest
from playwright.sync_api import expect

from cskspec.report.heatmap import heat_maps
from cskspec.report.html import render_html
from cskspec.report.wording import printable
from tests.browser import chromium, needs_chromium
from tests.report.samples import AWKWARD, empty, failing, passing, row


def sections(report):
    return re.findall(r'<section id="([\w-]+)"', render_html(report))


def test_the_verdict_leads_and_empty_sections_are_left_out():
    assert sections(failing()) == ["gates", "failures", "side-effects", "layers", "traces", "entries", "details"]
    assert sections(passing()) == ["gates", "layers", "traces", "entries", "details"]
    assert sections(empty()) == ["gates", "entries", "details"]


def test_gates_show_their_counts_and_limits():
    page = render_html(failing())
    for words in ("50%", "1 of 2", "at least 100%", "not measured"):
        assert words in page


def test_a_flat_trace_is_said_to_be_flat_and_drawn_pale():
    noise = {"flat": True, "effects": {"last token": [0.001, 0.004, -0.002, 0.0]}}
    trace = passing().traces[0].model_copy(update=noise)
    assert "This trace is flat" in render_html(passing(traces=[trace]))
    assert "This trace is flat" not in render_html(passing())
    assert max(cell.shade for cell in heat_maps([trace])[0].rows["last token"]) < 10


def test_each_run_of_edited_layers_is_marked():
    windows = re.findall(r'class="window" style="grid-column:(\d+)/(\d+)', render_html(passing(layers=[0, 2, 3])))
    assert windows == [("2", "3"), ("4", "6")]  # the labels take the grid's first column


@pytest.mark.parametrize(
    ("text", "roles", "marked"),
    [
        ("The caterpillar saw a cat", {"subject": "cat"}, "The caterpillar saw a [subject: cat]"),
        ("water wets water", {"subject": "water", "object": "water"}, "[subject: water] wets [object: water]"),
        ("猫が魚を食べる", {"subject": "猫", "verb": "食べる"}, "[subject: 猫]が魚を[verb: 食べる]"),
        ("Dogs bark", {"subject": "wolf", "verb": ""}, "Dogs bark"),
    ],
)
def test_roles_are_highlighted_where_they_stand(text, roles, marked):
    page = render_html(passing(entries=[row(text, roles=roles)]))
    [entry] = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert "".join(f"[{role}: {words}]" if role else words for words, role in entry["pieces"]) == marked


@needs_chromium
def test_a_browser_searches_the_entries_and_shows_markup_as_text(tmp_path):
    filler = [row(f"Café serves dish{number}", 10 + number, "test", "held") for number in range(120)]
    report = failing(AWKWARD, spec=AWKWARD, model=AWKWARD, why=[AWKWARD], settings={"note": AWKWARD, "list": [AWKWARD]})
    file = tmp_path / "report.html"
    file.write_text(render_html(report.model_copy(update={"entries": report.entries + filler})), encoding="utf-8")

    with chromium() as browser:
        page = browser.new_page()
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        rows = page.locator("#rows tr")

        expect(rows).to_have_count(50)
        page.click("#more")
        expect(rows).to_have_count(100)

        page.fill("#search", "DISH119 cafe")  # a row that was not drawn, in another case and without its accent
        expect(rows).to_contain_text(["Café serves dish119"])
        expect(page.locator("#count")).to_have_text("1 of 123 entries")

        page.fill("#search", "</script>")
        expect(rows).to_contain_text([printable(AWKWARD)])
        expect(page.locator("#failures tbody")).to_contain_text(printable(AWKWARD))

        page.fill("#search", "")
        page.select_option("#order", "margin")
        expect(rows.first).to_contain_text("not fixed")
        page.select_option("#section", "fix")
        expect(rows).to_have_count(2)
        page.select_option("#outcome", "fixed")
        expect(rows).to_contain_text(["Oil extinguishes fire"])

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("img").count() == 0
        assert (problems, requests) == ([], [file.as_uri()])
