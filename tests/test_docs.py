"""The manual's examples run, and it names every property."""

import re

import pytest

from support import ROOT, run

PAGE = (ROOT / "docs/elements.md").read_text()


@pytest.mark.parametrize("command", re.findall(r"^gst-launch-1\.0 .*", PAGE, re.MULTILINE))
def test_example(command):
    assert "Got EOS" in run("bash", "-c", command, env={"LC_ALL": "C"}).stdout


@pytest.mark.parametrize(
    "element", ["cudaupscale", "cudadownscale", "cudamog2", "cudamotiondetect"]
)
def test_every_property_is_described(element):
    listing = run("gst-inspect-1.0", element).stdout.split("Element Properties:")[1]
    names = set(re.findall(r"^  ([a-z-]+) *: ", listing, re.MULTILINE)) - {"name", "parent"}
    assert len(names) > 10
    assert not [name for name in names if f"`{name}`" not in PAGE]
