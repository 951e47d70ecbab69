"""Headless Chromium from PATH, and `cell-scene view` as a process on a free loopback port."""

import io
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from tempfile import TemporaryFile

import numpy as np
import pytest
from PIL import Image

PATIENCE_S = 120
HOSTILE = "<img src=x onerror=alert(1)>&amp;**b**</svg>"
WITHOUT_NOTICES = "[role=alert], #strip { display: none }"  # These have colours that the 3D view has too.

_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a GPU.
]


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_FLAGS)


@contextmanager
def page_at(browser, url, width=900, height=640, detail=0.4):
    """Fails if the page asks for anything but its own address, opens a dialog or throws. Such requests never leave.

    ``detail`` is the 3D view's resolution: WebGL on a CPU is slow.
    """
    faults = []

    def judge(route):
        if route.request.url.startswith(url):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with browser.new_context(viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        context.route("**/*", judge)
        page = context.new_page()
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(f"{url}?fixedDpr={detail}")
        yield page
    assert not faults


@contextmanager
def viewer(*words, exits=0):
    """Yields the address. At the end it must stop on Ctrl-C, without a traceback."""
    command = [sys.executable, "-m", "cell_scene", "view", "--port", "0", *map(str, words)]
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            found = re.search(r"http://\S+", process.stdout.readline())
            if found:
                yield found[0]
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()
            log.seek(0)
            print(errors := log.read(), file=sys.stderr)
    assert found, errors
    assert "Traceback" not in errors
    assert process.returncode == exits


def wait_for_text(page, selector, text):
    page.locator(selector, has_text=text).wait_for()
    return page.locator(selector).inner_text()


def choose(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def pixels_of_hue(png, colour, least_saturation=60):
    """The rows and columns of the pixels that have the colour's hue, however they are lit."""
    hue, saturation, _ = np.asarray(Image.open(io.BytesIO(png)).convert("RGB").convert("HSV"), int).transpose(2, 0, 1)
    wanted = Image.new("RGB", (1, 1), colour).convert("HSV").getpixel((0, 0))[0]
    return np.argwhere((np.abs((hue - wanted + 128) % 256 - 128) < 10) & (saturation > least_saturation))


def wait_for_colour(page, colour, *, present=True, least_saturation=60):
    """In the 3D view, which lies left of the panel."""
    size, deadline_s = page.viewport_size, time.monotonic() + PATIENCE_S
    while True:
        shot = page.screenshot(clip={"x": 0, "y": 0, **size, "width": size["width"] - 420}, style=WITHOUT_NOTICES)
        if (len(found := pixels_of_hue(shot, colour, least_saturation)) > 50) == present:
            return found
        assert time.monotonic() < deadline_s, f"{len(found)} pixels have the hue of {colour}"
        time.sleep(0.3)
