"""Writes a compiled CUDA module as a C array: embed.py NAME MODULE OUTPUT."""

import struct
import sys
from pathlib import Path


def main(name: str, module: str, output: str) -> None:
    data = Path(module).read_bytes()
    # Words of 8 bytes, because the driver wants that alignment.
    words = struct.iter_unpack("=Q", data + bytes(-len(data) % 8))
    body = "".join(f"{word:#x},\n" for (word,) in words)
    Path(output).write_text(f"const unsigned long long {name}[] = {{\n{body}}};\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
