"""Writing, moving and removing files so that nothing is ever seen half done, on disk or in an object store."""

import contextlib
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from typing import IO

from upath import UPath

from annofdr.io.files import is_local

FINGERPRINT_BYTES = 2**24
"""Larger results are compressed, so an edit anywhere in one changes its size."""


def make_folder(path: UPath) -> None:
    """Object stores have no folders, and asking for one may try to create a bucket."""
    if is_local(path):
        path.mkdir(parents=True, exist_ok=True)


def exists(path: UPath) -> bool:
    path.fs.invalidate_cache()
    return bool(path.exists())


def uncached(path: UPath) -> dict[str, bool] | None:
    """Options for Zarr, whose own connection to an object store would remember listings that we have changed."""
    return None if is_local(path) or path.protocol == "memory" else {"use_listings_cache": False}


def remove(path: UPath) -> None:
    if exists(path):
        path.fs.rm(path.path, recursive=True)


def remove_if_empty(folder: UPath) -> None:
    if is_local(folder):
        with contextlib.suppress(OSError):
            folder.rmdir()


def read_if_there(path: UPath) -> bytes | None:
    path.fs.invalidate_cache()
    try:
        return bytes(path.fs.cat_file(path.path))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def fingerprint(path: UPath) -> str:
    """Shows whether a result is as it was written. Empty if there is no such file."""
    if not path.is_file():
        return ""
    size = path.stat().st_size
    start = path.fs.cat_file(path.path, end=min(size, FINGERPRINT_BYTES)) if size else b""
    return f"{size}:{hashlib.sha256(start).hexdigest()[:16]}"


@contextlib.contextmanager
def replacing(path: UPath) -> Iterator[IO[bytes]]:
    """A stream whose content replaces the file once it is whole, so a full disk costs nothing."""
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as stream:
            yield stream
        path.fs.mv(draft.path, path.path)
    except BaseException:
        remove(draft)
        raise


def write_whole(path: UPath, content: bytes | memoryview) -> None:
    """Readers see the old content or the new, never a part."""
    if not is_local(path):  # an object appears only when it is whole
        path.fs.pipe_file(path.path, bytes(content))
        return
    with replacing(path) as stream:
        stream.write(content)


def _link(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.link(source, target)
    except OSError:  # another device, or a file system without links
        shutil.copyfile(source, target)


def clone(source: UPath, target: UPath, *, share: bool = True) -> None:
    """Copy a file or a folder, between file systems too. With `share`, copies on one disk take no more room."""
    source.fs.invalidate_cache()
    names = source.fs.find(source.path)
    copies = [target.path + name.removeprefix(source.path) for name in names]
    if is_local(target) or names != [source.path]:  # one object is replaced in one step
        remove(target)
    if is_local(source) and is_local(target) and share:
        for name, copy in zip(names, copies, strict=True):
            _link(name, copy)
        return
    for folder in {copy.rpartition("/")[0] for copy in copies}:
        make_folder(target.with_segments(folder))
    if source.fs is target.fs and not is_local(source):
        if names:
            source.fs.copy(names, copies)
        return
    for name, copy in zip(names, copies, strict=True):
        with source.fs.open(name, "rb") as old, target.fs.open(copy, "wb") as new:
            shutil.copyfileobj(old, new)


def put_in_place(source: UPath, target: UPath) -> None:
    """Replace `target` by `source`. If that is cut short, doing it again finishes it."""
    if not is_local(source):
        clone(source, target)
    elif source.exists():  # else it has been moved already
        make_folder(target.parent)
        if target.is_dir():
            remove(target)
        os.replace(source.path, target.path)


def file_names(names: Sequence[str]) -> list[str]:
    """For names that come from users: one each, of letters, digits, hyphens and underscores."""
    safe = [re.sub(r"[^\w-]+", "_", name) for name in names]
    folded = [name.casefold() for name in safe]
    return [name if folded.index(folded[n]) == n else f"{name}_{n + 1}" for n, name in enumerate(safe)]
