"""Lists and opens videos, on a disk or on any file system that Ray Data can read."""

import errno
import io
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyarrow import fs  # type: ignore[import-untyped, unused-ignore]
from ray.data.datasource.path_util import _resolve_paths_and_filesystem

from .._sources import SourceLike, without_secrets

# Those of `cudamotion scan`.
ENDINGS = (
    *("264", "265", "3gp", "asf", "avi", "dav", "flv", "h264", "h265", "hevc", "ivf", "m2ts"),
    *("m4v", "mjpeg", "mjpg", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "mxf", "ogv", "ts"),
    *("webm", "wmv"),
)
# A request costs a store about as much time as so many bytes do.
_REQUEST_BYTES = 2 << 20


def resolve(names: list[str], filesystem: Any) -> tuple[list[str], Any]:
    """The paths within their file system. That is None for the disk."""
    if filesystem is None:
        kinds = {name.partition("://")[0] if "://" in name else "" for name in names}
        if len(kinds) > 1:
            raise ValueError("The paths have to be on one file system. Join Datasets with union().")
        if kinds == {""}:
            return [os.path.abspath(name) + "/" * name.endswith("/") for name in names], None
    paths, filesystem = _resolve_paths_and_filesystem(names, filesystem)
    if len(paths) != len(names):
        raise ValueError(f"Ray Data cannot read {len(names) - len(paths)} of the paths, as it logs")
    return paths, None if isinstance(filesystem, fs.LocalFileSystem) else filesystem


def _walk(folder: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    """Follows links, but not in a circle. Arrow's listing fails at a name that is not UTF-8."""
    if (real := os.path.realpath(folder)) not in above:
        for entry in list(os.scandir(folder)):
            if entry.is_dir() and not entry.name.startswith("."):
                yield from _walk(entry.path, above | {real})
            else:
                yield entry.path


def _files_in(path: str, filesystem: Any, endings: tuple[str, ...]) -> list[str] | None:
    """None if it is no folder."""
    if filesystem is None:
        return list(_walk(path)) if os.path.isdir(path) else None
    # The first test saves a request for each video of a long list.
    if (
        path.lower().endswith(endings)
        or filesystem.get_file_info(path).type != fs.FileType.Directory
    ):
        return None
    entries = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    return [entry.path for entry in entries if entry.is_file]


def videos_at(path: str, filesystem: Any, extensions: Iterable[str] | None) -> list[str]:
    """What is not a folder counts as a video, even if it is missing, unless it ends in a slash."""
    given = [extensions] if isinstance(extensions, str) else extensions or ENDINGS
    endings = tuple(f".{ending.lower().lstrip('.')}" for ending in given)
    files = _files_in(path, filesystem, endings)
    if files is None:
        if path.endswith("/"):
            raise FileNotFoundError(errno.ENOENT, "No such folder", without_secrets(path))
        return [path]
    shown = [file for file in files if "/." not in "/" + file.removeprefix(path)]
    videos = [file for file in shown if extensions is None or file.lower().endswith(endings)]
    if len(videos) < len(shown) or not videos:
        logging.getLogger("cudamotion").warning(
            "%s has %d videos, and %d files whose endings are not in file_extensions",
            without_secrets(path),
            len(videos),
            len(shown) - len(videos),
        )
    return sorted(videos)


class _RemoteFile(io.RawIOBase):
    """Is opened at its first use. So a batch's files open at once, and a failure is the video's."""

    def __init__(self, path: str, filesystem: Any) -> None:
        self.name, self._filesystem, self._at = path, filesystem, 0
        self._opened: Any = None

    @property
    def _file(self) -> Any:
        if self._opened is None:
            self._opened = self._filesystem.open_input_file(self.name)
        return self._opened

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (self._file.size() if whence == os.SEEK_END else self._at * whence)
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(min(self._at, self._file.size()))
        count: int = self._file.readinto(buffer)
        self._at += count
        return count


def source_for(path: str, filesystem: Any) -> SourceLike:
    if filesystem is None:
        return Path(path)
    return io.BufferedReader(_RemoteFile(path, filesystem), _REQUEST_BYTES)
