"""The manual holds together. test_examples.py runs what it shows."""

import re

import pytest

import harness

README = harness.ROOT / "README.md"
PAGES = sorted((harness.ROOT / "docs").glob("*.md"))


def links(page):
    """The files and folders that a page links to."""
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    return {(page.parent / target).resolve() for target in targets}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [target for target in links(page) if not target.exists()] == []


def test_readme_lists_every_page():
    assert set(PAGES) - links(README) == set()


def test_man_page_has_every_command(prefix):
    listing = harness.ingot("--help").stdout.split("\n\n")[2]
    commands = [line.split()[0] for line in listing.splitlines()]
    man_page = (prefix / "share/man/man1/ingot.1").read_text()
    assert "compile" in commands
    assert re.findall(r"^\.SS (\S+)", man_page, re.MULTILINE) == commands
