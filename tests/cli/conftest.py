"""Ways to run the command line: in this process, in a fork of it, or as a user would. And a browser."""

import csv
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pytest
from playwright.sync_api import sync_playwright

from emergentmac.cli.main import main

DEADLINE_S = 240
"""Only a hang takes this long."""
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
A4_PX = 718
LEAST_CONTRAST = """() => {
    const light = colour => colour.match(/\\d+/g).slice(0, 3).map(part => (part / 255) ** 2.2)
        .reduce((sum, part, n) => sum + part * [0.2126, 0.7152, 0.0722][n], 0.05);
    const behind = node => (colour => colour.startsWith("rgba") ? behind(node.parentNode) : colour)(
        getComputedStyle(node).backgroundColor);
    const ratios = [...document.querySelectorAll("p, li, td, small, a, h1, figcaption")]
        .map(node => light(getComputedStyle(node).color) / light(behind(node)));
    return [Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio))), light(behind(document.body))];
}"""


@dataclass
class Result:
    code: int
    out: str
    err: str


class Cli:
    """Runs commands in an empty working directory, and reads what they wrote."""

    tiny = ("experiment=smoke", "logger=csv", "T=8", "episodes=256", "algorithm.round_episodes=128")

    def __init__(self, capfd):
        self._capfd = capfd
        self.children = []

    def __call__(self, *words):
        self._capfd.readouterr()
        return self._result(main([str(word) for word in words]))

    def ok(self, *words):
        result = self(*words)
        assert (result.code, result.err) == (0, "")
        return result

    def fork(self, *words):
        """Start a command in its own process, with this one's imports and patches."""
        self._capfd.readouterr()
        child = multiprocessing.get_context("fork").Process(target=_run_as_leader, args=([str(w) for w in words],))
        child.start()
        self.children.append(child)
        return child

    def join(self, child):
        child.join(DEADLINE_S)
        return self._result(child.exitcode)

    def stopped(self, number, when, *words):
        """The command gets the signal just before each file for which `when` holds is put in its place."""
        replace = Path.replace

        def interrupted(partial, target):
            if when(target):
                os.kill(os.getpid(), number)
            return replace(partial, target)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "replace", interrupted)
            child = self.fork(*words)
        return self.join(child)

    def stopped_in_checkpoint(self, number, *words):
        """The command gets the signal while its fourth checkpoint is half-way to its place."""
        count = itertools.count(1)
        return self.stopped(number, lambda file: file.name == "last.ckpt" and next(count) == 4, *words)

    def shell(self, *words, program=(sys.executable, "-m", "emergentmac")):
        done = subprocess.run(
            [*program, *map(str, words)], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=DEADLINE_S
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def _result(self, code):
        return Result(code, *self._capfd.readouterr())

    @staticmethod
    def wait_for(condition):
        deadline = time.monotonic() + DEADLINE_S
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)

    @staticmethod
    def summary(run):
        """A run's summary, less its time."""
        summary = json.loads(Path(run, "summary.json").read_text())
        summary.get("train", {}).pop("seconds", None)
        return summary

    @staticmethod
    def rows(path):
        return list(csv.DictReader(Path(path).read_text().splitlines()))

    @staticmethod
    def contents(folder):
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    def assert_same_result(self, run, other):
        assert self.summary(run) == self.summary(other)
        assert self.rows(Path(run, "metrics.csv")) == self.rows(Path(other, "metrics.csv"))


def _run_as_leader(words):
    os.setpgrp()  # so that a test can signal the command with its workers, as a terminal does
    signal.signal(signal.SIGINT, signal.default_int_handler)  # also where the tests run in the background
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.exit(main(words))


@pytest.fixture
def no_reports(monkeypatch):
    """Saves a second a run, in tests that are about something else."""
    monkeypatch.setattr("emergentmac.reports.writing.try_report", lambda *_: None)


@pytest.fixture
def cli(tmp_path, tmp_path_factory, monkeypatch, capfd):
    """No test reads the developer's W&B login or reaches W&B."""
    for name in [name for name in os.environ if name.startswith("WANDB_") or name == "FORCE_COLOR"]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(home / name.lower()))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)
    runner = Cli(capfd)
    yield runner
    for child in runner.children:
        child.kill()


@pytest.fixture
def browse():
    """Opens a report in Chromium, and checks it as a reader would: its links, on paper, on a phone and in the dark.

    It fails on any console message, script error, dialog or request.
    """
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        page, events = playwright.chromium.launch(executable_path=chromium, args=flags).new_page(), []
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))

        def open_report(folder):
            events.clear()
            address = Path(folder, "report.html").resolve().as_uri()
            page.set_viewport_size({"width": 400, "height": 720})
            page.goto(address)
            for check in (_check_phone, _check_links, _check_colours, _check_print):
                check(page)
            page.set_viewport_size({"width": 1280, "height": 720})
            assert page.locator("script").count() == 0
            assert events == [address]
            return page

        yield open_report


def _each(page, selector, expression):
    return page.eval_on_selector_all(selector, f"nodes => nodes.map(node => {expression})")


def _check_phone(page):
    """No figure is shrunk by a fifth, and few are wider than the screen."""
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    for name, width, drawn in _each(page, "img", "[node.closest('figure').id, node.width, node.naturalWidth]"):
        assert width > 0.8 * drawn > 0, name
        assert width < 400 or name == "slots", name


def _check_links(page):
    suffixes = "[...node.querySelectorAll('.files a')].map(link => link.href.split('.').pop())"
    assert all(found == ["pdf", "png", "csv"] for found in _each(page, "figure", suffixes))
    assert {tuple(found) for found in _each(page, "[id]:has(table)", suffixes)} == {("csv", "tex")}
    for address in _each(page, "a", "node.pathname"):
        assert len(Path(unquote(address)).read_bytes().splitlines()) > 1, address


def _check_colours(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        contrast, background = page.evaluate(LEAST_CONTRAST)
        assert contrast > 4.5
        assert (background < 0.2) == (scheme == "dark")


def _check_print(page):
    page.set_viewport_size({"width": A4_PX, "height": 720})
    page.emulate_media(media="print")
    boxes = "[node.closest('[id]').id, node.checkVisibility(), node.getBoundingClientRect().right]"
    for name, visible, right in _each(page, "table, img", boxes):
        assert visible, name
        assert right <= A4_PX, name
    page.emulate_media(media="screen")
