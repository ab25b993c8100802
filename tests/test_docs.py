"""The manual's examples run, and it names every property."""

import re

import pytest

from support import ROOT, run
from tuning_pictures import write_pictures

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


def test_the_tuning_pictures_can_be_made(tmp_path):
    write_pictures(tmp_path)
    shown = re.findall(r"\]\((\S+\.jpg)\)", (ROOT / "docs/tuning.md").read_text())
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(shown)
