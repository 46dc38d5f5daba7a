"""The studio's timings as a user meets them: the command is started, and its page is driven in headless Chromium.

The cold run has an empty cache of its own, and its actions are timed while the attributions are being computed. The
warm run has what that one left. An action is timed in the page, from the event until all the views are drawn.

Usage: python benchmarks/studio.py MODEL DATA [--cache DIR | [--new-install] [--attributions]] [the studio's options]
"""

import argparse
import math
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

PATIENCE = 3_600_000  # milliseconds
SELECTION_TARGET, EDIT_TARGET = 200, 1000  # milliseconds
COLD_TARGET, WARM_TARGET, ATTRIBUTIONS_TARGET = 120, 10, 900  # seconds from the start of the process
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Resolves with the milliseconds from the next event of a type to the first frame that shows a sign and no busy view.
TIMER = """([type, sign]) => {
  window.timed = new Promise(resolve => addEventListener(type, async event => {
    const frame = () => new Promise(next => requestAnimationFrame(() => setTimeout(next)));
    do await frame(); while (document.querySelector("[aria-busy]") || !document.querySelector(sign));
    resolve(performance.now() - event.timeStamp);
  }, { once: true, capture: true }));
}"""


@contextmanager
def first_view(name, target, browser, arguments, cache):
    """Start the studio, and give its page and its start once both plots, the clusters and a question are drawn."""
    started, page = time.perf_counter(), browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(PATIENCE)
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cskspec", "studio", *arguments, "--port", "0", "--folder", folder]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | {"CSKSPEC_CACHE": cache}
        )
        try:
            page.goto(process.stdout.readline().split()[-1])
            page.wait_for_selector(".choices li")
            listed = time.perf_counter() - started
            for part in ("#stem-plot .open", "#target-plot .open", ".glyph"):
                page.wait_for_selector(part, state="attached")
            drawn = time.perf_counter() - started
            print(f"{name}: questions after {listed:.1f} s, every view after {drawn:.1f} s (target: {target})")
            if (note := page.locator("#colours .working")).is_visible():
                note.wait_for(state="hidden")
                print(f"  UMAP took the place of principal components after {time.perf_counter() - started:.1f} s")
            yield page, started
        finally:
            page.close()
            process.send_signal(signal.SIGTERM)
            process.wait()


def ask(page, name, **query):
    return page.request.post(f"{page.url}api/{name}", data=query).json()


def timed(page, event, act, sign="body"):
    page.evaluate(TIMER, [event, sign])
    act()
    return page.evaluate("window.timed")


def lasso(page, rng):
    """Round the left half of the plot or a little more, which is never empty."""
    box = page.locator("#stem-plot").bounding_box()
    right = rng.uniform(0.55, 0.7)
    for step, (x, y) in enumerate([(0.02, 0.02), (right, 0.02), (right, 0.98), (0.02, 0.98)]):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if step == 0:
            page.mouse.down()
    page.wait_for_timeout(100)
    return timed(page, "pointerup", page.mouse.up, ".chip")


def run_edited(page, turn):
    page.get_by_role("button", name="Edit and run").click()
    page.fill("#question textarea", f"{page.input_value('#question textarea')} {turn}")
    return timed(page, "keydown", lambda: page.keyboard.press("Enter"), ".badge.edited")


def open_question(page, index):
    """Gives the milliseconds until its words have their values."""
    started = time.perf_counter()
    page.evaluate("async index => (await import('./state.js')).openQuestion(index)", index)
    shown = """index => document.querySelector("#question .figure")?.textContent === `#${index + 1}`
                        && document.querySelector(".stem .word") !== null"""
    while not page.evaluate(shown, index):
        page.wait_for_timeout(20)
    return 1000 * (time.perf_counter() - started)


def time_actions(page, repeats):
    def click(selector, turn):
        return timed(page, "click", page.locator(selector).nth(turn % page.locator(selector).count()).click)

    def search(turn):
        query = ("NOUN", "where", "DET NOUN")[turn % 3]
        return timed(page, "input", lambda: page.fill("#search", query), ".chip")

    rng, times, before = random.Random(0), defaultdict(list), ask(page, "status")["explained"]
    selections = {
        "lasso": lambda _: lasso(page, rng),
        **({"relation": lambda turn: click(".relation", turn)} if page.locator(".relation").count() else {}),
        "cluster": lambda turn: click(".glyph", turn),
        "accuracy bar": lambda turn: click("#shares button:is(.right, .wrong)", turn),
    }
    for turn in range(repeats):
        for name, select in selections.items():
            times[name, SELECTION_TARGET].append(select(turn))
            times[f"lifting the {name}", SELECTION_TARGET].append(click("[data-key=clear]", 0))
        times["a search, with its wait for more typing", None].append(search(turn))
        click("[data-key=clear]", 0)
    count = ask(page, "about")["count"]
    for turn in range(repeats):
        index = count - 1 - turn  # the last are the last to be attributed
        is_new = ask(page, "instance", index=index)["explanation"] is None
        name = "opening a question" + " and attributing it" * is_new
        times[name, None].append(open_question(page, index))
        page.wait_for_timeout(500)  # so that the attributions go on
        times["running it edited", EDIT_TARGET].append(run_edited(page, turn))
        page.wait_for_selector(".stem .word")
    for (name, target), each in times.items():
        figures = f"median {median(each):.0f} ms, slowest of {len(each)} {max(each):.0f} ms"
        print(f"  {name}: {figures}" + (f" (target: {target})" if target else ""))
    print(
        f"  {before:,} questions had been attributed, and {ask(page, 'status')['explained'] - before:,} were meanwhile"
    )


def await_attributions(page, count):
    """Until this many are done, or all."""
    count = min(count, ask(page, "about")["count"])
    while (status := ask(page, "status"))["explained"] < count:
        if status["problems"]:
            sys.exit(status["problems"][0]["message"])
        page.wait_for_timeout(1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--cache", help="Use this cache, and leave out the cold run.")
    parser.add_argument("--new-install", action="store_true", help="Have numba compile UMAP again in the cold run.")
    parser.add_argument("--attributions", action="store_true", help="Wait for all of them in the cold run.")
    parser.add_argument("--repeats", type=int, default=10, help="Of each action.")
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    options, more = parser.parse_known_args()
    arguments = [options.model, options.data, *more]

    with sync_playwright() as playwright, TemporaryDirectory() as empty:
        browser = playwright.chromium.launch(executable_path=options.chromium, args=FLAGS)
        if options.new_install:
            os.environ["NUMBA_CACHE_DIR"] = f"{empty}/numba"
        print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f}")
        if not options.cache:
            with first_view("Cold", COLD_TARGET, browser, arguments, empty) as (page, started):
                await_attributions(page, ask(page, "status")["explained"] + 3)
                time_actions(page, options.repeats)
                if options.attributions:
                    await_attributions(page, math.inf)
                    seconds = time.perf_counter() - started
                    print(f"  all the attributions after {seconds:.0f} s (target: {ATTRIBUTIONS_TARGET})")
        with first_view("Warm", WARM_TARGET, browser, arguments, options.cache or empty) as (page, _):
            print(f"  an edited question at once, which waits for the model to load: {run_edited(page, '!'):.0f} ms")
            time_actions(page, options.repeats)


if __name__ == "__main__":
    main()
