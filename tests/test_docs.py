import ast
import doctest
import re
import shlex
from pathlib import Path

import pytest

import ascsample as asc

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = ["cli", "experiments", "models", "coding", "centroid", "subsets"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, command):
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    text = page.read_text("utf-8")
    for line in re.findall(r"^\$ ascsample (.*)", text, re.MULTILINE):
        assert command.text(*shlex.split(line))
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]+)#?([^)]*)\)", text):
        assert (page.parent / target).exists()
        assert (
            not anchor
            or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text("utf-8").lower()
        )


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in asc.__all__ if f"`{name}`" not in text] == []


def test_imports_run_down_the_layers():
    def depth(parts):
        return LAYERS.index(parts[0]) if parts and parts[0] in LAYERS else len(LAYERS)

    package, upward = Path(asc.__file__).parent, []
    for path in set(package.rglob("*.py")) - {package / "__init__.py", package / "__main__.py"}:
        parts = path.relative_to(package).parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                target = (*parts[: -node.level], *(node.module or "").split("."))
                upward += [(path.name, node.module)] * (depth(target) < depth(parts))
    assert upward == []
