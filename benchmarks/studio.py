"""The studio's timings as a user meets them: the command is started, and its page is driven in headless Chromium.

The cold run has an empty cache of its own, and the warm run has what that one left. Each action is timed in the page,
from the event until all the views are drawn, while the attributions are being computed behind them.

Usage: python benchmarks/studio.py MODEL DATA [--cache DIR | --new-install] [--attributions] [the studio's options]
"""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

PATIENCE = 3_600_000  # milliseconds
REPEATS = 10
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# Resolves with the milliseconds from the next event of a type to the first frame in which no view is busy.
TIMER = """type => {
  window.timed = new Promise(resolve => addEventListener(type, async event => {
    const frame = () => new Promise(next => requestAnimationFrame(() => setTimeout(next)));
    do await frame(); while (document.querySelector("[aria-busy]"));
    resolve(performance.now() - event.timeStamp);
  }, { once: true, capture: true }));
}"""


@contextmanager
def first_view(name, browser, arguments, cache):
    """Start the studio, and give its page once both plots, the clusters and a question are drawn."""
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
            print(f"{name}: questions after {listed:.1f} s, every view after {time.perf_counter() - started:.1f} s")
            yield page
        finally:
            page.close()
            process.send_signal(signal.SIGTERM)
            process.wait()


def status(page):
    return json.loads(page.request.post(f"{page.url}api/status", data={}).text())


def timed(page, event, act):
    page.evaluate(TIMER, event)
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
    return timed(page, "pointerup", page.mouse.up)


def run_edited(page, turn):
    page.get_by_role("button", name="Edit and run").click()
    page.fill("#question textarea", f"{page.input_value('#question textarea')} {turn}")
    return timed(page, "keydown", lambda: page.keyboard.press("Enter"))


def time_actions(page):
    def click(selector, turn):
        return timed(page, "click", page.locator(selector).nth(turn % page.locator(selector).count()).click)

    rng, times = random.Random(0), {}
    selections = {
        "lasso": lambda _: lasso(page, rng),
        **({"relation": lambda turn: click(".relation", turn)} if page.locator(".relation").count() else {}),
        "cluster": lambda turn: click(".glyph", turn),
        "accuracy bar": lambda turn: click("#shares button:is(.right, .wrong)", turn),
    }
    for turn in range(REPEATS):
        for name, select in selections.items():
            times.setdefault(name, []).append(select(turn))
            times.setdefault(f"lifting the {name}", []).append(click("[data-key=clear]", 0))
    for turn in range(REPEATS):
        times.setdefault("opening a question", []).append(click("#rows .row > :first-child", turn + 1))
        page.wait_for_selector(".stem .word")
        page.wait_for_timeout(500)  # so that the attributions go on
        times.setdefault("running it edited", []).append(run_edited(page, turn))
        page.wait_for_selector(".stem .word")
    for name, each in times.items():
        print(f"  {name}: median {median(each):.0f} ms, slowest of {len(each)} {max(each):.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--cache", help="Use this cache, and leave out the cold run.")
    parser.add_argument("--new-install", action="store_true", help="Have numba compile UMAP again in the cold run.")
    parser.add_argument("--attributions", action="store_true", help="Also wait for all of them.")
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    options, more = parser.parse_known_args()
    arguments = [options.model, options.data, *more]

    with sync_playwright() as playwright, TemporaryDirectory() as empty:
        browser = playwright.chromium.launch(executable_path=options.chromium, args=FLAGS)
        if options.new_install:
            os.environ["NUMBA_CACHE_DIR"] = f"{empty}/numba"
        if not options.cache:
            with first_view("Cold", browser, arguments, empty):
                pass
        with first_view("Warm", browser, arguments, options.cache or empty) as page:
            started, before = time.perf_counter(), status(page)["explained"]
            page.wait_for_selector("#progress span:not(:empty), #progress button[hidden]", state="attached")
            while page.is_visible("#progress button") and status(page)["explained"] < before + 3:
                time.sleep(0.5)
            time_actions(page)
            print(f"  {status(page)['explained'] - before:,} questions were attributed meanwhile")
            if options.attributions:
                page.wait_for_selector("#progress button", state="hidden")
                print(f"All the attributions but {before:,}: {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
