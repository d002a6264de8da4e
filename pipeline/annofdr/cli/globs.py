"""A glob that was not quoted reaches a command as several words."""

import shlex
from collections.abc import Sequence
from os.path import dirname, isfile, splitext

from annofdr.errors import InputError


def refuse_expanded(words: Sequence[str]) -> None:
    """Stop if an option is followed by two files of one kind. The second would be taken for something else."""
    for flag, first, second in zip(words, words[1:], words[2:], strict=False):
        suffix = splitext(first)[1]
        if flag.startswith("--") and splitext(second)[1] == suffix and isfile(first) and isfile(second):
            pattern = shlex.quote(f"{dirname(first) or '.'}/*{suffix}")
            raise InputError(
                f"{flag} is followed by several files, as when the shell expands a glob. Put the glob in quotes, "
                f"as in {flag} {pattern}, or repeat {flag} before each file."
            )
