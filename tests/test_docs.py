import re
import shlex
from pathlib import Path

import pytest

import bitsift
from bitsift.cli.app import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.name
)
def test_documented_examples_run(page, cli):
    namespace = {}
    for language, code in extract_examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in re.findall(r"^\$ bitsift (.*)", code, re.M):
            result = cli(*shlex.split(line, comments=True))
            assert result.status == 0, f"{line}: {result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented(command, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    options = set(re.findall(r"--[a-z][a-z-]+", cli(command, "--help").out))
    documented = set(re.findall(r"--[a-z][a-z-]+", " ".join(page.read_text() for page in PAGES)))
    assert options
    assert options <= documented


@pytest.mark.parametrize("name", bitsift.__all__)
def test_public_name_has_docstring_and_reference_entry(name):
    assert getattr(bitsift, name).__doc__
    assert re.search(rf"\b{name}\b", (ROOT / "docs/reference.md").read_text())
