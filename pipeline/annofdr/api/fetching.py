"""Listing and downloading the reference sets."""

import difflib
import os

import polars as pl

from annofdr import references
from annofdr.api.outcomes import Result
from annofdr.errors import InputError, without_secrets
from annofdr.io.export import tsv
from annofdr.references import SETS, ReferenceSet


def _listing() -> Result:
    table = pl.DataFrame(
        {
            "name": own.name,
            "for": own.option,
            "build": own.build,
            "download": own.size,
            "fetched": "yes" if own.folder.exists() else "no",
            "what": own.description,
        }
        for own in SETS
    )
    return Result((*tsv.aligned(table), f"They are kept in {references.cache()}."), _tables={"sets": table})


def _set_called(name: str) -> ReferenceSet:
    if found := references.called(name):
        return found
    close = difflib.get_close_matches(name, [own.name for own in SETS], 1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise InputError(f"There is no reference set called {without_secrets(name)}.{hint} 'annofdr fetch' lists them.")


def fetch(*names: str, mirror: str | None = None, progress: bool = True) -> Result:
    """Download reference sets into the cache, so that their names serve in place of paths; or list them.

    The cache is the folder that ANNOFDR_CACHE names, or else the user's own for caches.

    Parameters
    ----------
    names
        Such as "roadmap". With none, nothing is downloaded.
    mirror
        An http or https address that has each file under its host's name. By default, ANNOFDR_MIRROR.
    progress
        Show a bar for each file.

    Returns
    -------
    Where each set is, its terms and what to cite. With no names, the table `sets`.
    """
    from annofdr.io.downloads import fetch_set

    mirror = mirror or os.environ.get(references.MIRROR_VARIABLE, "")
    if mirror and not mirror.lower().startswith(("http://", "https://")):
        raise InputError(f"The mirror must be an http or https address, not {without_secrets(mirror)}.")
    lines = []
    for wanted in [_set_called(name) for name in names]:
        if not wanted.folder.exists():
            fetch_set(wanted, mirror, progress)
        lines.append(f"{wanted.name} is in {wanted.folder}. Use it as: {wanted.option} {wanted.name}")
        lines += [f"  Terms: {wanted.terms}.", *(f"  Cite: {citation}" for citation in wanted.citations)]
    return Result(tuple(lines)) if names else _listing()
