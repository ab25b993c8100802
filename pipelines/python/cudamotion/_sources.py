"""Where a video comes from: a path, bytes, a file object, or a pipeline description."""

import errno
import os
import re
import stat
import threading
from typing import Any, BinaryIO

from . import _native
from ._native import VideoError, core

SourceLike = str | bytes | bytearray | memoryview | os.PathLike[str] | os.PathLike[bytes] | BinaryIO

_LONGEST_PATH = 4096
_SECRETS = re.compile(
    r"""(://[^/:@\s]*:)\S*(?=@)  # an address's password, which may hold anything
    | (\b(?:[\w-]*-pw|[\w-]*passw(?:or)?d|pwd|passphrase|token)\s*=\s*)
      (?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s&]+)  # a property, or a part of a query""",
    re.VERBOSE | re.IGNORECASE,
)
# A file object has one position, however many readers and threads it is given to.
_file_locks = [threading.Lock() for _ in range(61)]


def without_secrets(text: str) -> str:
    return _SECRETS.sub(lambda found: f"{found[1] or found[2]}***", text)


class Source:
    """`name` is for messages."""

    def __init__(self, given: SourceLike) -> None:
        self.given = given
        self._path: str | None = None
        self._contents: Any = given
        # No path has a null byte, and no video is both that short and without one.
        is_data = isinstance(given, bytes) and (b"\0" in given or len(given) > _LONGEST_PATH)
        if isinstance(given, str | bytes | os.PathLike) and not is_data:
            self._path = os.fsdecode(given)
            if "\0" in self._path:
                raise ValueError(f"{without_secrets(self._path)!r} has a null character")
            self.name = without_secrets(self._path)
        elif isinstance(given, bytes | bytearray | memoryview):
            self._contents = bytes(given)
            self.name = f"<{len(self._contents):,} bytes>"
        elif hasattr(given, "read"):
            name = getattr(given, "name", None)
            self.name = without_secrets(
                name if isinstance(name, str) else f"<{type(given).__name__}>"
            )
            if not isinstance(given.read(0), bytes):
                raise TypeError(f'{self.name} is open as text. Open it with mode "rb".')
            if not (given.seekable() if hasattr(given, "seekable") else hasattr(given, "seek")):
                self._contents = given.read()
        else:
            raise TypeError(
                f"A source is a path, bytes or a binary file object, not {type(given).__name__}"
            )

    def description(self) -> bytes | None:
        """A string is one if no file has that name, and it begins with the name of an element."""
        if not isinstance(self.given, str) or os.path.lexists(self.given):
            return None
        first = re.match(r"\s*([\w-]+)(\s*!|\s+[\w:-]+\s*=|$)", self.given, re.ASCII)
        _native.start()
        return os.fsencode(self.given) if first and core.has_element(first[1]) else None

    def error(self, cause: "str | core.Error") -> VideoError:
        text = cause if isinstance(cause, str) else _native.cause_of(cause)
        error = VideoError(f"Cannot read {self.name}: {without_secrets(text)}")
        error._of_machine = not isinstance(cause, str) and cause.args[1]
        return error

    def open(self, stream: int) -> "core.Video":
        _native.start()
        try:
            if self._path is not None:
                return core.open_video(*self._open_path(self._path), stream)
            if isinstance(self._contents, bytes):
                return core.open_video(self._contents, 0, stream)
            with self._lock():
                self._contents.seek(0, os.SEEK_END)
                size = self._contents.tell()
            return core.open_video(self._read, size, stream)
        except core.Error as error:
            raise self.error(error) from None

    def _open_path(self, path: str) -> tuple[int, int]:
        failure = 0
        try:
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                return os.open(path, os.O_RDONLY), status.st_size
        except OSError as error:
            failure = error.errno or errno.EIO
        # Out here, so that no traceback shows the first error with the whole name.
        if failure or stat.S_ISDIR(status.st_mode):
            failure = failure or errno.EISDIR
            advice = ". Read an address with a pipeline description" * ("://" in path)
            raise OSError(failure, os.strerror(failure) + advice, self.name)
        raise self.error("It is not a regular file. Read it with a pipeline description.")

    def _lock(self) -> threading.Lock:
        return _file_locks[id(self._contents) % len(_file_locks)]

    def _read(self, at: int, count: int) -> bytes | str:
        parts = []
        try:
            with self._lock():
                self._contents.seek(at)
                while count > 0 and (part := self._contents.read(count)):
                    parts.append(part)
                    count -= len(part)
            return b"".join(parts)
        except Exception as error:
            return f"Reading it raised {error!r}."
