"""Writes a compiled CUDA module as the C array cm_fatbin: embed.py MODULE OUTPUT."""

import struct
import sys
from pathlib import Path


def main(module: str, output: str) -> None:
    data = Path(module).read_bytes()
    # Words of 8 bytes, because the driver wants that alignment.
    words = struct.iter_unpack("=Q", data + bytes(-len(data) % 8))
    body = "".join(f"{word:#x},\n" for (word,) in words)
    Path(output).write_text(f"const unsigned long long cm_fatbin[] = {{\n{body}}};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
