import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
lazy from playwright.sync_api import sync_playwright

from bitsift.cli.app import run_command_line

#: The number of tests that were deselected because BITSIFT_DATA is not set.
DESELECTED_COUNT = pytest.StashKey[int]()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "public_data: uses the public_data fixture; set automatically"
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Mark the tests that use `public_data`, and deselect them if the data is not configured.

    If ``-m`` names the marker, they stay selected, and the fixture fails.
    """
    for item in items:
        if "public_data" in getattr(item, "fixturenames", ()):
            item.add_marker("public_data")
    yield  # pytest applies -m and -k here.
    if os.environ.get("BITSIFT_DATA") or "public_data" in config.option.markexpr:
        return
    if deselected := [item for item in items if item.get_closest_marker("public_data")]:
        items[:] = [item for item in items if item not in deselected]
        config.hook.pytest_deselected(items=deselected)
        config.stash[DESELECTED_COUNT] = len(deselected)
        if hasattr(config, "workeroutput"):
            config.workeroutput["public_data_deselected"] = len(deselected)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Receive the count from an xdist worker, since the controller collects no tests."""
    if count := getattr(node, "workeroutput", {}).get("public_data_deselected"):
        node.config.stash[DESELECTED_COUNT] = count


def pytest_terminal_summary(terminalreporter, config):
    if count := config.stash.get(DESELECTED_COUNT, 0):
        message = f"public_data: {count} deselected, because BITSIFT_DATA is not set"
        terminalreporter.write_line(message, yellow=True)


@pytest.fixture(scope="session")
def public_data():
    """The directory of public data, which BITSIFT_DATA specifies."""
    directory = os.environ.get("BITSIFT_DATA", "")
    if not directory or not Path(directory).is_dir():
        message = f"BITSIFT_DATA must be the directory of public data, got {directory!r}."
        pytest.fail(message, pytrace=False)
    return Path(directory).resolve()


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        status = run_command_line([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def open_report():
    """Open a report in headless Chromium; fail on any script error, dialog or request."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    violations = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def open_page(path, width=1200):
            url = Path(path).resolve().as_uri()
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on("pageerror", lambda error: violations.append(error))
            page.on(
                "console",
                lambda message: message.type == "error" and violations.append(message.text),
            )
            page.on("dialog", lambda dialog: (violations.append(dialog.message), dialog.dismiss()))
            page.on(
                "request", lambda request: request.url != url and violations.append(request.url)
            )
            page.goto(url)
            page.wait_for_selector("body[data-charts=drawn]")
            return page

        yield open_page
        browser.close()
    assert not violations
