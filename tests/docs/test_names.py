"""What the manual and the sources name exists, and every program has a test that runs it."""

import ast
import os
import re

import pytest

from snippets import FENCE, PAGES
from support import BUILD, ROOT

FOLDERS = [".ci", "cuda", "gst", "pipelines", "tests"]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCE.sub("", page.read_text())


def links(page):
    """The file and the anchor of each link or picture that stays in the project."""
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page).lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def resolves(target, anchor):
    return target.exists() and (not anchor or anchors(target).count(anchor) == 1)


def sources():
    nested = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
    for path in [*ROOT.iterdir(), *nested, *PAGES]:
        if path.is_file() and not re.search("__pycache__|_cache/", str(path.relative_to(ROOT))):
            yield path


@each_page
def test_links_and_anchors_resolve(page):
    assert not [f"{file}#{anchor}" for file, anchor in links(page) if not resolves(file, anchor)]


@each_page
def test_paths_in_the_manual_exist(page):
    paths = re.findall(rf"`((?:{'|'.join(map(re.escape, FOLDERS))})/[\w./-]*)", prose(page))
    assert not [path for path in paths if not any((top / path).exists() for top in (ROOT, BUILD))]


def test_pages_that_the_sources_name_exist():
    named = {
        (str(path.relative_to(ROOT)), page, anchor)
        for path in sources()
        for page, anchor in re.findall(
            r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", path.read_text(errors="replace")
        )
    }
    assert {place.split("/")[0] for place, _, _ in named} >= {"cuda", "gst", "pipelines", "tests"}
    missing = [name for name in sorted(named) if not resolves(ROOT / name[1], name[2])]
    assert not missing, "\n".join(f"{place} names {page} {at}" for place, page, at in missing)


def test_every_picture_is_shown():
    shown = {file for page in PAGES for file, _ in links(page)}
    assert set(ROOT.glob("docs/pictures/*")) - shown == set()


def test_the_readme_lists_every_page_and_element():
    readme = ROOT / "README.md"
    assert set(ROOT.glob("docs/*.md")) - {file for file, _ in links(readme)} == set()
    elements = re.findall(r"^## (.*)", prose(ROOT / "docs/reference.md"), re.MULTILINE)
    assert elements
    assert not [name for name in elements if f"`{name}`" not in prose(readme)]


def programs():
    """The scripts and the compiled programs of pipelines/, each by the path that starts it."""
    for path in ROOT.glob("pipelines/*"):
        if path.is_file() and os.access(path, os.X_OK):
            yield f"ROOT/pipelines/{path.name}"
    for meson in ROOT.glob("pipelines/**/meson.build"):
        for name in re.findall(r"executable\(\s*'(.*?)'", meson.read_text()):
            yield f"BUILD/{meson.parent.relative_to(ROOT)}/{name}"


def paths_in(source):
    """The paths that Python code makes from ROOT or BUILD. A mere mention of a name is none."""
    for node in ast.walk(ast.parse(source)):
        code = ast.unparse(node).removeprefix("support.") if isinstance(node, ast.expr) else ""
        if re.fullmatch(r"(ROOT|BUILD)( / '[^']*')+", code):
            yield code.replace(" / ", "/").replace("'", "")
        elif call := re.match(r"example\('([^']*)'", code):
            yield f"BUILD/pipelines/examples/{call[1]}"


def test_a_mention_does_not_count_as_a_test():
    source = '''
"""Tests pipelines/a"""
zone = "b"  # ROOT / "pipelines/c"
run(support.ROOT / "pipelines/d", "pipelines/e")
example("f")
'''
    assert set(paths_in(source)) == {"ROOT/pipelines/d", "BUILD/pipelines/examples/f"}


def test_every_program_in_pipelines_has_a_test():
    wanted = set(programs())
    assert {"ROOT/pipelines/with-plugin", "BUILD/pipelines/examples/read-masks"} <= wanted
    tested = {path for file in ROOT.glob("tests/**/*.py") for path in paths_in(file.read_text())}
    assert wanted - tested == set()
