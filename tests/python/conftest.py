import pytest

from support import clips


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return clips.make(tmp_path_factory.mktemp("reader") / "raw.mkv", "matroskamux")


@pytest.fixture(scope="module")
def h264_clip(tmp_path_factory):
    return clips.make(tmp_path_factory.mktemp("reader") / "clip.mp4")
