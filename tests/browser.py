"""The system's Chromium, which the tests of web pages drive."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("CSKSPEC_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH, and CSKSPEC_CHROMIUM is not set")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)
