"""The licence, version and origin of each part of the wheel."""

import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

INTRODUCTION = """\
# The parts of this wheel

cudamotion is under LGPL-2.1-or-later; see LICENSE. Each other part has its licence texts in the
folder of its name. The sources are at the addresses below. For a part from conda-forge, that
package of the same version and build has the recipe and any patches, in its folder info/recipe.

The parts' code is unchanged, but ICU's tables are left out. In the compiled files, libraries and
symbols were renamed, and calls of getenv, dlopen and dlsym redirected, so that they cannot clash
with other copies in a process.

To use your own build of a library or plugin, such as one of those under the LGPL, run
`pipelines/build-wheel YOUR_FILE` in cudamotion's sources, and install the wheel that it writes with
`pip install --force-reinstall`. FFmpeg is linked into the plugin libgstlibav.so, which
pipelines/wheel/libav.sh builds.

This software is based in part on the work of the Independent JPEG Group.

libpsl holds the Public Suffix List, which is in its sources. cudamotion's own files hold code from
the headers of NVTX, which are copyright NVIDIA Corporation.

| part | version | licence | sources |
| --- | --- | --- | --- |
"""
LICENCE_FILE = re.compile(r"/share/(licenses/|doc/.*/(LICEN[CS]E|README\.ijg))")

# conda-forge still names the licence that ICU had up to version 57.
CORRECTED = {"icu": "Unicode-3.0"}


class Part(NamedTuple):
    name: str
    version: str
    licence: str
    sources: str
    texts: list[Path]


def built_parts(folder: Path) -> list[Part]:
    """Those that libav.sh has described."""
    return [
        Part(
            part.name,
            (part / "VERSION").read_text().strip(),
            "LGPL-2.1-or-later",
            (part / "ORIGIN").read_text().strip(),
            [text for text in part.iterdir() if text.name not in ("VERSION", "ORIGIN")],
        )
        for part in folder.iterdir()
    ]


def _sources_of(package: dict[str, Any]) -> str:
    """A recipe can make several packages, each from an archive of its name."""
    recipe = Path(package["extracted_package_dir"], "info/recipe")
    files = [*recipe.glob("rendered_recipe.yaml"), *recipe.glob("meta.yaml")]
    # What follows there has the addresses of the binary packages that the build used.
    text = "".join(file.read_text().partition("\nfinalized_dependencies:")[0] for file in files)
    addresses: list[str] = re.findall(r"\b(?:git_)?url:\s+(?:- )?['\"]?(\w+://[^\s'\"]+)", text)
    named = [address for address in addresses if f"/{package['name']}-" in address]
    return [*named, *addresses, "see its recipe"][0]


def _texts_of(package: dict[str, Any]) -> list[Path]:
    return list(Path(package["extracted_package_dir"]).glob("info/licenses/**/*"))


def _embedded_parts(packages: dict[str, dict[str, Any]]) -> Iterator[Part]:
    """Their packages lack their licences' texts, so others with the same licences lend them."""
    for name, holder, lender in [
        ("nvtx", "cuda-nvtx-dev", "llvm-openmp"),
        ("public-suffix-list", "libpsl", "pathspec"),
    ]:
        version = f"{packages[holder]['version']} of {holder}"
        sources, texts = _sources_of(packages[holder]), _texts_of(packages[lender])
        yield Part(name, version, packages[lender]["license"], sources, texts)


def conda_parts(prefix: Path, files: Iterable[Path]) -> list[Part]:
    """The packages that have one of `files`, and the works that are compiled into those."""
    taken = {file.resolve() for file in files}
    parts = []
    records = (json.loads(file.read_text()) for file in prefix.glob("conda-meta/*.json"))
    packages = {record["name"]: record for record in records}
    for package in packages.values():
        own = [prefix.resolve() / name for name in package["files"]]
        if taken.isdisjoint(own):
            continue
        texts = _texts_of(package) + [file for file in own if LICENCE_FILE.search(str(file))]
        # SQLite is in the public domain.
        if not texts and package["license"] != "blessing":
            sys.exit(
                f"build-wheel: conda's cache has lost the licence of {package['name']}. "
                f"Remove {prefix}, and build again."
            )
        if "GCC-exception" in package["license"]:
            # The package has only the exception, and not the licence that it belongs to.
            texts += _texts_of(packages["make"])
        version = f"{package['version']}, conda-forge's build {package['build']}"
        sources = _sources_of(package)
        licence = CORRECTED.get(package["name"], package["license"])
        parts.append(Part(package["name"], version, licence, sources, texts))
    return [*parts, *_embedded_parts(packages)]


def write_notices(folder: Path, parts: Iterable[Part], replaced: Iterable[Path]) -> None:
    rows = []
    for part in sorted(parts):
        if re.search(r"(?<!L)GPL(?!\S* WITH GCC-exception)", part.licence):
            sys.exit(f"build-wheel: {part.name} is under {part.licence}, and cannot be included")
        (folder / part.name).mkdir(parents=True)
        for text in filter(Path.is_file, part.texts):
            shutil.copyfile(text, folder / part.name / text.name)
        rows.append(f"| {' | '.join(part[:4])} |\n")
    if names := ", ".join(sorted(file.name for file in replaced)):
        rows.append(f"\nWhoever built this wheel has replaced files. No row describes {names}.\n")
    (folder / "PARTS.md").write_text(INTRODUCTION + "".join(rows))
