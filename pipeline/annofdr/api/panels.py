"""The panel that a command is given, or that its run had, as PLINK 1 files."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

from upath import UPath

from annofdr.io.files import File, expand
from annofdr.io.genotypes import conversion, plink
from annofdr.store import paths
from annofdr.store.catalogue import CONTROL

CONVERTED = f"{CONTROL}/panels"


def _converted(file: File, out: UPath) -> File:
    """Kept under its content's name, so that it is converted once for a folder."""
    content = hashlib.sha256("".join(part.digest() for part in conversion.parts(file)).encode()).hexdigest()[:16]
    stem = out / CONVERTED / content / file.name
    bed, bim, fam = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("bed", "bim", "fam"))
    if not paths.exists(bed):
        with contextlib.ExitStack() as stack:  # the .bed file is put in place last
            conversion.convert(file, *(stack.enter_context(paths.replacing(path)) for path in (bed, bim, fam)))
    return File.at(bed)


def _with_suffix(pattern: str) -> str:
    """PLINK's users name a fileset by its prefix."""
    whole = (pattern + suffix for suffix in ("", ".bed", ".pgen"))
    return next(filter(os.path.isfile, whole), pattern)


def find_panel(patterns: Sequence[str], out: UPath) -> list[File]:
    """Panels of other kinds are converted, into the output folder."""
    patterns = list(map(_with_suffix, patterns))
    files = expand(patterns, "--ld")
    others = [file for file in files if conversion.is_convertible(file)]
    if not others or any(file.suffix == ".bed" and file.with_suffix(".bim").exists() for file in files):
        return plink.find_panel(patterns)
    return [_converted(file, out) for file in others]
