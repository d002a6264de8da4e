"""Seconds and peak memory of each command, and of `run` through each interface and on awkward inputs; then the peers.

python benchmarks/timing.py FOLDER [--snps N ...] [--only WORD]
"""

import argparse
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import inputs
from common import ANNOFDR, measure


def from_python(function, *arguments, **options):
    given = [*(repr(str(own)) for own in arguments), *(f"{name}={value!r}" for name, value in options.items())]
    return [sys.executable, "-c", f"import annofdr; annofdr.{function}({', '.join(given)})"]


def cases(folder, n):
    """Each case's name and command. Runs into `out` are thrown away; later commands use the others."""
    gwas, trait, segments = inputs.gwas(folder, n), inputs.gwas(folder, n, 1), inputs.segmentations(folder, 17)
    out, kept, polygenic = folder / "out", folder / "kept", folder / "polygenic"
    run = [*ANNOFDR, "run", "--overwrite", "--out"]
    usual = ["--segments", segments, "--gwas"]
    yield "`run`, 17 segmentations", [*run, out, *usual, gwas]
    yield "`annofdr.run`", from_python("run", gwas=str(gwas), segments=str(segments), out=str(out))
    yield "`run --workers 2`", [*run, out, *usual, gwas, "--workers", 2]
    yield "`run`, a file for each chromosome", [*run, out, *usual, inputs.by_chromosome(folder, n)]
    yield "`run`, unsorted and polygenic", [*run, polygenic, *usual, inputs.polygenic_unsorted(folder, n)]
    yield "`run --trait`", [*run, kept, *usual, gwas, "--trait", trait]
    unplaced = inputs.trait_without_positions(folder, n)
    yield "`run --trait` without positions", [*run, out, *usual, gwas, "--trait", unplaced]
    yield "`run`, 100 peak files", [*run, out, "--gwas", gwas, "--peaks", inputs.peaks(folder, 100)]
    table = inputs.continuous(folder, n, 100)
    yield "`run`, 100 continuous annotations", [*run, out, "--gwas", gwas, "--annot", table]
    yield "`inspect`", [*ANNOFDR, "inspect", gwas]
    yield "`export --format ssf`", [*ANNOFDR, "export", kept, "--format", "ssf"]
    yield "`figures`", [*ANNOFDR, "figures", kept]
    yield "`shared`", [*ANNOFDR, "shared", kept]
    yield "`replicate`", [*ANNOFDR, "replicate", kept, "--gwas", trait]
    yield "`finemap`", [*ANNOFDR, "finemap", kept]
    finemap = [*ANNOFDR, "finemap", kept, "--ld", ld := str(inputs.panel(folder, n))]
    yield "`finemap --ld`", finemap
    # Another coverage each time, or the last result would be reused.
    yield "`annofdr.finemap.run`, with the panel", from_python("finemap.run", kept, ld=ld, coverage=0.94)
    yield "`finemap --ld --workers 2`", [*finemap, "--coverage", 0.96, "--workers", 2]
    if n >= 10**6:  # a sparser file has too few SNPs at a locus
        yield "`coloc --ld`", [*ANNOFDR, "coloc", kept, "--ld", ld]
    yield "`finemap`, polygenic", [*ANNOFDR, "finemap", polygenic]
    linked, panel = inputs.linked(folder, n)
    yield "`run`, polygenic with LD", [*run, polygenic, *usual, linked]
    yield "`run --ld`, polygenic with LD", [*run, out, *usual, linked, "--ld", panel]
    yield "`finemap --ld`, polygenic with LD", [*ANNOFDR, "finemap", polygenic, "--ld", panel]
    yield "`enrich`", [*ANNOFDR, "enrich", polygenic, "--out", out]
    yield "`annofdr.enrich.run`", from_python("enrich.run", polygenic, out=str(out))
    yield "`enrich --workers 2`", [*ANNOFDR, "enrich", polygenic, "--out", out, "--workers", 2]
    yield "`enrich --control`", [*ANNOFDR, "enrich", kept, "--control", "cell0"]
    yield "`enrich --peaks`, 100 files", [*ANNOFDR, "enrich", kept, "--peaks", inputs.peaks(folder, 100)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--snps", type=int, nargs="+", default=(20_000, 1_000_000, 10_000_000))
    parser.add_argument("--only", default="", help="only the cases whose names hold this word, and no peers")
    options, cells = parser.parse_args(), defaultdict(dict)
    for n in options.snps:
        for name in () if options.only else ("kept", "polygenic"):
            shutil.rmtree(options.folder / name, ignore_errors=True)
        for name, command in cases(options.folder, n):
            shutil.rmtree(options.folder / "out", ignore_errors=True)
            if options.only in name:
                cells[name][n] = "{:.1f} s, {:.1f} GiB".format(*measure(*command))
                print(f"{n:,}: {name}: {cells[name][n]}", file=sys.stderr)
    rows = [["work", *(f"{n:,} SNPs" for n in options.snps)], ["---"] * (len(options.snps) + 1)]
    for row in rows + [[name, *(found.get(n, "") for n in options.snps)] for name, found in cells.items()]:
        print("|", " | ".join(row), "|")
    print(f"\n`--help` takes {measure(*ANNOFDR, '--help')[0]:.2f} s.", flush=True)
    if not options.only:
        subprocess.run([sys.executable, Path(__file__).with_name("peers.py")], check=True)


if __name__ == "__main__":
    main()
