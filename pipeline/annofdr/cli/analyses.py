"""Fine-mapping, its calibration, and cell types."""

from typing import Annotated

import typer

from annofdr.cli.options import Column, Folder, Ld, Overwrite, Scheduler, Workers, option, probability, set_flags

Run = Annotated[str | None, typer.Argument(metavar="[DIR]", help="A finished run's folder.")]
Count = Annotated[int | None, typer.Option(metavar="N", min=1, help="For a GWAS without standard errors.")]


def finemap(
    folder: Run = None,
    gwas: Annotated[list[str] | None, option("FILE", "Fine-map this GWAS on its own, not a run.")] = None,
    out: Annotated[str | None, option("DIR", "With --gwas, the folder for the results.")] = None,
    ld: Ld = None,
    ld_matrix: Annotated[list[str] | None, option("GLOB", "Matrices of r, in place of a panel.")] = None,
    panel_size: Annotated[int | None, option("N", "The people behind those matrices.")] = None,
    signals: Annotated[int | None, option("N", "The most signals at a locus (10 with a panel, or else 1).")] = None,
    region: Annotated[list[str] | None, option("CHR:START-END", "Fine-map this in place of the loci.")] = None,
    prior_column: Annotated[str | None, option("COLUMN", "Prior weights, such as PolyFun's SNPVAR.")] = None,
    prior: Annotated[str, typer.Option(metavar="NAME", help="flat, functional or dirichlet.")] = "flat",
    alpha: Annotated[str | None, option("VALUE", "Dirichlet alpha: a number (1), 'power', or a column.")] = None,
    prior_sd: Annotated[
        float | None, option("SD", "Of a lone signal's effect, in beta's units (found from the file).")
    ] = None,
    coverage: Annotated[float, typer.Option(callback=probability, help="Of the credible sets.")] = 0.95,
    cases: Count = None,
    controls: Count = None,
    n: Count = None,
    flank_kb: Annotated[float, typer.Option(min=0, help="How far a window reaches from its lead.")] = 250,
    replicates: Annotated[int, typer.Option(min=10, help="Simulations for corrected coverage.")] = 1000,
    threshold: Annotated[float | None, option("P", "With --gwas, the threshold for loci (5e-8).")] = None,
    column: Column = None,
    overwrite: Overwrite = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Posteriors and credible sets for every locus: of several signals, if there is a panel."""
    flags = dict(locals())
    from annofdr.api.finemapping import finemap

    print(finemap(**set_flags(flags)))


def coloc(
    folder: Folder,
    qtl: Annotated[list[str] | None, option("GLOB", "eQTL Catalogue or GTEx all-pairs tables.")] = None,
    ld: Ld = None,
    signals: Annotated[int | None, option("N", "The most signals at a locus (10 with a panel, or else 1).")] = None,
    p12: Annotated[float | None, option("P", "The prior chance that a SNP is causal for both (5e-6).")] = None,
    overwrite: Overwrite = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Test whether each locus has the same causal variant as each --trait, or as a gene's expression."""
    flags = dict(locals())
    from annofdr.api.colocalising import coloc

    print(coloc(**set_flags(flags)))


def calibrate(
    out: Annotated[str, option("DIR", "The folder for the tables and the report.")],
    regions: Annotated[int, typer.Option(min=50, help="Regions of low LD, and as many of high LD.")] = 25_000,
    alpha: Annotated[list[float] | None, option("VALUE", "Dirichlet priors to try (0.1, 1, 10, 100).")] = None,
    ld: Ld = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    overwrite: Overwrite = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Simulate loci, and compare what each prior claims with what is true."""
    flags = dict(locals())
    from annofdr.api.calibrating import calibrate

    print(calibrate(**set_flags(flags)))


def enrich(
    folder: Run = None,
    posteriors: Annotated[list[str] | None, option("GLOB", "Posterior BED files, or other fine-mapped runs.")] = None,
    counts: Annotated[str | None, option("FILE", "Peaks × samples counts: a table, or matrix.mtx.")] = None,
    peaks: Annotated[list[str] | None, option("GLOB", "BED or narrowPeak files, one for each cell type.")] = None,
    fasta: Annotated[str | None, option("FILE", "The genome, for the peaks' GC content.")] = None,
    labels: Annotated[str | None, option("FILE", "Pool samples by a table of sample and label.")] = None,
    control: Annotated[str | None, option("CELL", "Compare the run's segmentations with this one.")] = None,
    out: Annotated[str | None, option("DIR", "By default, the run's folder.")] = None,
    overwrite: Overwrite = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Find the cell types and marks behind one or many traits."""
    flags = dict(locals())
    from annofdr.api.enrichment import enrich

    print(enrich(**set_flags(flags)))
