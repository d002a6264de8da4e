"""Finding and opening input files, on disk or at any fsspec URL."""

import glob
import hashlib
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any
from urllib.parse import quote, unquote, urlsplit

import fsspec
from upath import UPath

from annofdr import references
from annofdr.errors import InputError, without_secrets
from annofdr.genome import natural_order

_SIDECARS = (".tbi", ".csi", "-meta.yaml")
_SILENT_SECONDS = 120
"""A web server that sends nothing for this long is given up. A download as a whole may take any time."""


def locate(path: object) -> UPath:
    """An absolute path, since workers may run in other folders."""
    found = UPath(str(path))
    return found.expanduser().absolute() if found.protocol == "" else found


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file")


def _is_on_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


@dataclass(frozen=True, repr=False)
class File:
    """An input. Its address may hold a password or a signed query; its name and its text never do."""

    address: str

    @classmethod
    def at(cls, address: object) -> "File":
        return cls(str(address) if _is_on_web(str(address)) else str(locate(address)))

    def __repr__(self) -> str:
        return re.split("[?#]", without_secrets(self.address))[0] if self.is_on_web else without_secrets(self.address)

    @property
    def is_on_web(self) -> bool:
        return _is_on_web(self.address)

    @property
    def name(self) -> str:
        last = PurePosixPath(repr(self)).name
        return unquote(last) if self.is_on_web else last

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    def beside(self, name: str) -> "File":
        """A file in the same folder. It keeps the query, since a token may open a whole folder."""
        if not self.is_on_web:
            return File(f"{self.address.rpartition('/')[0]}/{name}")
        url = urlsplit(self.address)
        return File(url._replace(path=f"{url.path.rpartition('/')[0]}/{name}").geturl())

    def with_suffix(self, suffix: str) -> "File":
        return self.beside(PurePosixPath(self.name).with_suffix(suffix).name)

    @contextmanager
    def _reached(self) -> Iterator[tuple[Any, str]]:
        """Its file system and its path there. A web server's refusal becomes a message."""
        if not self.is_on_web:
            path = UPath(self.address)
            yield path.fs, path.path
            return
        import aiohttp

        options = {"timeout": aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)}
        # A signature holds for the address as it was written, so nothing in it may be spelled anew.
        web = fsspec.filesystem("http", encoded=True, client_kwargs=options | {"trust_env": True})
        try:
            yield web, quote(self.address, safe="%/:=&?~#+!$,;'@()*[]")
        except (aiohttp.ClientError, FileNotFoundError, TimeoutError) as error:
            raise _web_failure(self, error.__cause__ if isinstance(error, FileNotFoundError) else error) from None

    def exists(self) -> bool:
        with self._reached() as (system, path):
            return bool(system.isfile(path))

    def size(self) -> int:
        with self._reached() as (system, path):
            return int(system.size(path) or 0)

    def read_range(self, start: int, stop: int) -> bytes:
        with self._reached() as (system, path):
            try:
                return bytes(system.cat_file(path, start=start, end=stop))
            except ValueError:  # a web server that ignores ranges
                return bytes(system.cat_file(path, start=0, end=stop)[start:])

    @contextmanager
    def open(self, seekable: bool = False) -> Iterator[IO[bytes]]:
        """Its bytes as they are stored."""
        with self._reached() as (system, path):
            if not self.is_on_web:
                with system.open(path, "rb") as stream:
                    yield stream
                return
            with system.open(path, "rb", block_size=0) as download:
                if not seekable:
                    yield io.BufferedReader(download)
                    return
                with tempfile.TemporaryFile() as copy:
                    shutil.copyfileobj(download, copy)
                    copy.seek(0)
                    yield copy

    def digest(self) -> str:
        """Identifies the content, wherever the file lies and whenever it was written."""
        if not self.is_on_web:
            with self._reached() as (system, path):
                system.invalidate_cache()
                # An object store has worked this out already, and gives a new one whenever the content changes.
                if tag := system.info(path).get("ETag"):
                    return f"etag:{tag.strip(chr(34))}"
        with self.open() as stream:
            return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"  # type: ignore[call-overload]


def _web_failure(file: File, error: BaseException | None) -> InputError:
    status = getattr(error, "status", 404 if error is None or isinstance(error, FileNotFoundError) else None)
    if status in (401, 403):
        return InputError(
            f"The server refused access to {file} (HTTP {status}). If the link was signed, it may have expired. "
            "annofdr keeps no signature, so give the whole link again."
        )
    if status == 404:
        return InputError(f"The server has no file {file} (HTTP 404). Check the address.")
    cause = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
    return InputError(f"{file} could not be downloaded ({cause}). Check the address and the network, and try again.")


def _files_of(wanted: references.ReferenceSet, what: str) -> list[File]:
    if what != wanted.option:
        raise InputError(f"{wanted.name} is a reference set for {wanted.option}, not for {what}.")
    if not wanted.folder.exists():
        raise InputError(f"{wanted.name} is not in {references.cache()}. Download it with: annofdr fetch {wanted.name}")
    names = [file.name for file in wanted.folder.iterdir() if re.fullmatch(wanted.kept, file.name)]
    if len(names) != wanted.n_files:
        raise InputError(f"Files of {wanted.folder} are missing. Remove that folder, and fetch {wanted.name} again.")
    return [File(str(wanted.folder / name)) for name in sorted(names, key=natural_order)]


def _matches(pattern: str, what: str) -> list[File]:
    if wanted := references.meant_by(pattern):
        return _files_of(wanted, what)
    file = File.at(pattern)
    if file.is_on_web and "*" not in file.name:
        file.size()  # stops, with the server's reason, if it cannot be had
        return [file]
    with file._reached():  # a web server may refuse to list a folder
        return _look_for(file, pattern, what)


def _look_for(file: File, pattern: str, what: str) -> list[File]:
    path = locate(pattern)
    if path.is_file():
        return [file]
    if glob.has_magic(pattern):
        listed = path.fs.glob(path.path, detail=True)
        names = [name for name, info in listed.items() if info["type"] != "directory" and not name.endswith(_SIDECARS)]
        return [File(str(path.with_segments(name))) for name in sorted(names, key=natural_order)]
    if path.is_dir():
        raise InputError(f"{what} {pattern} is a folder. Name its files, as in '{path / '*'}'.")
    if not is_local(path):
        try:
            path.fs.info(path.path)  # `is_file` takes a refusal for absence
        except PermissionError as error:
            raise InputError(f"Access to {file} was refused ({error}). Check the credentials.") from None
        except FileNotFoundError:
            pass
    return []


def expand(patterns: Iterable[str], what: str) -> list[File]:
    """The files that paths, URLs, globs or reference sets name, each once. To match nothing is an error."""
    found: list[File] = []
    for pattern in patterns:
        if not (matches := _matches(pattern, what)):
            raise InputError(f"No file matches {what} {without_secrets(pattern)}. Check the path.")
        found += matches
    return list(dict.fromkeys(found))


def one_file(pattern: str, what: str) -> File:
    first, *others = expand([pattern], what)
    if others:
        raise InputError(f"{what} takes one file, but {pattern} matches {len(others) + 1}.")
    return first
