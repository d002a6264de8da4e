"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import errno
import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from annofdr import __version__
from annofdr.cli import analyses, followup, globs, running
from annofdr.engine import process
from annofdr.errors import ClusterError, InputError, without_secrets

TRY_AGAIN = 75
"""The exit status of a failure that is not the input's fault, as sysexits.h has it."""

app = typer.Typer(
    help="Re-weight GWAS p-values with functional annotations and related traits by conditional FDR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    running.demo,
    running.fetch,
    followup.inspect,
    running.run,
    running.submit,
    running.status,
    running.cancel,
    followup.export,
    followup.figures,
    followup.replicate,
    followup.shared,
    analyses.finemap,
    analyses.coloc,
    analyses.calibrate,
    analyses.enrich,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"annofdr {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    # A queue or a pod ends a job with SIGTERM; clean up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    process.tune()
    try:
        if sys.argv[1:2] != ["inspect"]:  # the one command whose own argument is a file of data
            globs.refuse_expanded(sys.argv[1:])
        app()
    except InputError as error:
        sys.exit(f"Error: {error}")
    except ClusterError as error:
        print(f"The cluster failed: {error}", file=sys.stderr)
        sys.exit(TRY_AGAIN)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in str(error)
        remedy = " Free some space and run it again; earlier results are untouched." if full else ""
        sys.exit(f"Error: {without_secrets(error)}.{remedy}")
    finally:
        gc.freeze()  # spares a last collection at exit
