"""The manual holds together. test_examples.py runs what it shows."""

import re

import pytest

import harness

README = harness.ROOT / "README.md"
PAGES = sorted((harness.ROOT / "docs").glob("*.md"))


def links(page):
    """The files and folders that a page links to, each with the heading that it names, or ""."""
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose)
    return {((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in targets}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == set()


def test_man_page_has_every_command(prefix):
    listing = harness.ingot("--help").stdout.split("\n\n")[2]
    commands = [line.split()[0] for line in listing.splitlines()]
    man_page = (prefix / "share/man/man1/ingot.1").read_text()
    assert "compile" in commands
    assert re.findall(r"^\.SS (\S+)", man_page, re.MULTILINE) == commands
