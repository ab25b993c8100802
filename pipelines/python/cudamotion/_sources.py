"""Where a video comes from: a path, bytes, a file object, or a pipeline description."""

import errno
import os
import re
import stat
import threading
from collections.abc import Callable
from typing import Any, BinaryIO
from urllib.parse import unquote

from . import _native
from ._native import VideoError, core

SourceLike = str | bytes | bytearray | memoryview | os.PathLike[str] | os.PathLike[bytes] | BinaryIO
# Is asked now and then while a video is opened, which can mean reading all of it.
IsWanted = Callable[[], bool]

_LONGEST_PATH = 4096
_CHUNK_BYTES = 1 << 20
# An address's password may hold anything but the start of the next element, property or address.
# pathlib leaves one slash before the user.
_SECRETS = re.compile(
    r"""(\b[a-z][\w+.-]+:/{1,2}[^/:\s]*:)((?:(?!\s!\s|\s[\w-]+=|\s\S*://).)*)(?=@)
    | ((?<=[\s?&;])(?:[\w:-]*-pw|[\w:-]*(?:passw(?:or)?d|token)|pwd|passphrase)\s*=\s*)
      ("(?:\\.|[^"\\])*"|'[^']*'|(?:\\.|\S)+)  # a property, or the rest of a query""",
    re.VERBOSE | re.IGNORECASE,
)
# A file object has one position, however many readers and threads it is given to.
_file_locks = [threading.Lock() for _ in range(61)]


def without_secrets(text: str, source: str = "") -> str:
    """An element may repeat a password of `source` by itself, in pieces, or cut short."""
    for found in _SECRETS.finditer(source):
        secret = found[2] or found[4] or ""
        for length in range(len(secret), 0, -1):
            if found[1] and text.endswith(found[1] + secret[:length]):
                text = text[:-length] + "***"
        plain = re.sub(r"\\(.)", r"\1", secret.strip("\"'"))
        pieces = [piece for piece in re.split(r"[\s!&=]", plain) if len(piece) > 3]
        for form in filter(None, [secret, plain, unquote(plain), *pieces]):
            text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", "***", text)
    return _SECRETS.sub(lambda found: f"{found[1] or found[3]}***", text)


def _raised(error: Exception) -> str:
    return f"Reading it raised {error!r}."


class Source:
    """`name` is for messages."""

    def __init__(self, given: SourceLike) -> None:
        self.given = given
        self._path: str | None = None
        self._contents: Any = given
        self._failure = ""
        # No path has a null byte, and no video is both that short and without one.
        is_data = isinstance(given, bytes) and (
            b"\0" in given or not 0 < len(given) <= _LONGEST_PATH
        )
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
            self._examine(given)
        else:
            raise TypeError(
                f"A source is a path, bytes or a binary file object, not {type(given).__name__}"
            )

    def _examine(self, file: Any) -> None:
        """A failure is kept until the video is opened, where on_error="skip" can pass over it."""
        try:
            is_text = isinstance(file.read(0), str)
            seeks = file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")
            if not (is_text or seeks):
                self._contents = b"".join(iter(lambda: file.read(_CHUNK_BYTES), b""))
        except Exception as error:
            self._failure = _raised(error)
            return
        if is_text:
            raise TypeError(f'{self.name} is open as text. Open it with mode "rb".')

    def description(self) -> bytes | None:
        """A string is one if no file has that name, and it begins with the name of an element."""
        if not isinstance(self.given, str) or os.path.lexists(self.given):
            return None
        first = re.match(r"\s*([\w-]+)(\s*!|\s+[\w:-]+\s*=|$)", self.given, re.ASCII)
        _native.start()
        return os.fsencode(self.given) if first and core.has_element(first[1]) else None

    def error(self, cause: "str | core.Error") -> VideoError:
        text = without_secrets(cause if isinstance(cause, str) else cause.args[0], self._path or "")
        error = VideoError(f"Cannot read {self.name}: {' '.join(text.split())}")
        if not isinstance(cause, str):
            error._of_machine = cause.args[1]
            cause.args = (text, *cause.args[1:])  # it stays the new error's __context__
        return error

    def open(self, stream: int, is_wanted: IsWanted) -> "core.Video":
        _native.start()
        try:
            if self._path is not None:
                return core.open_video(*self._open_path(self._path), stream, is_wanted)
            if isinstance(self._contents, bytes):
                return core.open_video(self._contents, 0, stream, is_wanted)
            return core.open_video(self._read, self._measure(), stream, is_wanted)
        except core.Error as error:
            raise self.error(error) from None

    def _measure(self) -> int:
        failure = self._failure
        if not failure:
            try:
                with self._lock():
                    self._contents.seek(0, os.SEEK_END)
                    return int(self._contents.tell())
            except Exception as error:
                failure = _raised(error)
        raise self.error(failure)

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
            advice = ". Read an address with a pipeline description" * (":/" in path)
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
            return _raised(error)
