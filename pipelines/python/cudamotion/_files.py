"""Refuses files that are missing, empty or cut off.

Demuxers take the end of a file for the end of the video, so a broken download would give a shorter
clip and no error. Containers state the sizes of their parts, and those show it.
"""

import errno
import os
import stat
import struct
from typing import BinaryIO

from ._native import VideoError

_MP4_STARTS = {b"ftyp", b"styp", b"moov", b"mdat", b"free", b"skip", b"wide"}
_EBML, _SEGMENT, _CLUSTER = 0x1A45DFA3, 0x18538067, 0x1F43B675
# The size of a transport stream's packets, and the place of the sync byte in them.
_TS_PACKETS = ((188, 0), (192, 4), (204, 0))
_TS_SYNC = 0x47
_ASF = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_HEAD_BYTES = 1024


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    return os.pread(file.fileno(), count, at)


def _mp4_size(file: BinaryIO, size: int) -> int:
    at, kind = 0, b""
    while len(header := _read(file, at, 16)) >= 8:
        length, kind = struct.unpack_from(">I4s", header)
        if length == 1:
            length = int.from_bytes(header[8:].ljust(8, b"\xff"), "big")
        if length < 8:  # 0 reaches to the end of the file
            return size
        if at + length > size:
            # Some cameras append bytes that are no box.
            return at + length if kind in (b"mdat", b"moov", b"moof") else size
        at += length
    return size + 1 if kind == b"moof" else size


def _ebml_width(first: int) -> int:
    return 9 - first.bit_length()


def _ebml_element(file: BinaryIO, at: int) -> tuple[int, int, int | None] | None:
    """The kind of the element at `at`, the start of its contents, and their length if stated."""
    header = _read(file, at, 12)
    split = _ebml_width(header[0])
    width = _ebml_width(header[split]) if split < len(header) else 1
    if split > 4 or width > 8:
        return None
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(header[split : split + width], "big") & unknown
    kind = int.from_bytes(header[:split], "big")
    return kind, at + split + width, None if length == unknown else length


def _matroska_size(file: BinaryIO, size: int) -> int:
    at = 0
    while at < size and (element := _ebml_element(file, at)):
        kind, at, length = element
        # A live recording states no size for its segment and clusters, so they are entered.
        if length is not None:
            at += length
            if kind == _SEGMENT:
                break
    return at


def _avi_size(file: BinaryIO, size: int) -> int:
    at = 0
    while len(header := _read(file, at, 8)) == 8 and header[:4] == b"RIFF":
        length = int.from_bytes(header[4:], "little")
        if length == 2**32 - 1:  # written to a pipe
            break
        if at + 8 + length > size:
            return at + 8 + length
        at += 8 + length + length % 2
    return size


def _flv_size(file: BinaryIO, size: int) -> int:
    # Each tag is followed by its own length, so a whole file's last one leads back to its header.
    length = int.from_bytes(_read(file, size - 4, 4), "big")
    header = _read(file, max(size - 4 - length, 0), 4)
    return size if int.from_bytes(header[1:], "big") + 11 == length else size + 1


def _asf_size(file: BinaryIO, size: int) -> int:
    # The data follow the header, and in a live recording state no size.
    header = int.from_bytes(_read(file, 16, 8), "little")
    if header + 24 > size:
        return header + 24
    return header + int.from_bytes(_read(file, header + 16, 8), "little")


def _ivf_size(file: BinaryIO, size: int) -> int:
    at = 32
    while at < size:
        at += 12 + int.from_bytes(_read(file, at, 4), "little")
    return at


def _ts_packet_size(head: bytes) -> int:
    """0 if this is no transport stream."""
    for packet, sync in _TS_PACKETS:
        if len(head) == _HEAD_BYTES and set(head[sync::packet]) == {_TS_SYNC}:
            return packet
    return 0


def _least_size(file: BinaryIO, size: int) -> int:
    """The size that the file's own structure calls for, or one that is no larger than `size`."""
    head = _read(file, 0, _HEAD_BYTES)
    if head[4:8] in _MP4_STARTS:
        return _mp4_size(file, size)
    if int.from_bytes(head[:4], "big") == _EBML:
        return _matroska_size(file, size)
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        return _avi_size(file, size)
    if head[:4] == b"FLV\x01":
        return _flv_size(file, size)
    if head[:4] == b"DKIF":
        return _ivf_size(file, size)
    if head.startswith(_ASF):
        return _asf_size(file, size)
    if packet := _ts_packet_size(head):
        return size + -size % packet
    return size


def _matroska_breaks_off(file: BinaryIO, size: int) -> bool:
    """Whether the elements stop before the end of the segment."""
    at, end = 0, size
    while at < end and (element := _ebml_element(file, at)):
        kind, at, length = element
        if length is not None and kind == _SEGMENT:
            end = min(at + length, size)
        elif length is not None and kind != _CLUSTER:
            at += length
    return at < end


def _is_unfinished(file: BinaryIO, size: int) -> bool:
    """A download can be given its size first. These formats' demuxers pass over its zeros."""
    if any(_read(file, max(size - _HEAD_BYTES, 0), _HEAD_BYTES)):
        return False
    head = _read(file, 0, _HEAD_BYTES)
    if int.from_bytes(head[:4], "big") == _EBML:
        return _matroska_breaks_off(file, size)
    return _ts_packet_size(head) > 0


def error_for(name: str, cause: str) -> VideoError:
    return VideoError(f"Cannot read {name}: {cause}")


def check(path: str) -> None:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
    if not stat.S_ISREG(status.st_mode):
        raise error_for(path, "It is not a regular file. Read it with a pipeline description.")
    if status.st_size == 0:
        raise error_for(path, "It is empty.")
    with open(path, "rb", buffering=0) as file:
        if (least := _least_size(file, status.st_size)) > status.st_size:
            sign = f"it has {status.st_size:,} bytes of at least {least:,}"
        elif _is_unfinished(file, status.st_size):
            sign = "its end is filled with zeros"
        else:
            return
    raise error_for(
        path,
        f"It is cut off: {sign}. Copy it again, or read what is left with a pipeline description.",
    )
