"""Fine-mapping a run, or a GWAS on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from distributed import Client

from annofdr.api import pipeline
from annofdr.api.inputs import where_now
from annofdr.api.outcomes import Result, following, published, require_probability, where
from annofdr.api.panels import find_panel
from annofdr.config import Config, as_texts
from annofdr.engine import session as sessions
from annofdr.engine.session import Digests, Session
from annofdr.errors import InputError
from annofdr.io.files import File, expand, locate
from annofdr.io.genotypes import matrices, plink
from annofdr.report import sections, words
from annofdr.report.page import update_report
from annofdr.stages.finemap import PRIORS, Finemap, Matrices
from annofdr.stages.finemap.windows import parse_region
from annofdr.stages.panel import Panel
from annofdr.stages.results import Results
from annofdr.stages.summary import common_build
from annofdr.stats.finemap.signals import MOST_SIGNALS
from annofdr.store import schema
from annofdr.store.records import FinemapSettings
from annofdr.store.run import Run

Path = str | PathLike[str]
OWN_PANEL = "finemap_panel"
FEWEST_REPLICATES = 10
USUAL_SIGNALS = 10


def panel_for(run: Run, ld: Path | Sequence[Path] | None) -> list[File]:
    """The one given, or else the run's own, wherever it now lies."""
    if ld:
        return find_panel(as_texts(ld), run.out)
    beds = [file.path for file in run.summary.inputs["ld"] if file.path.endswith(".bed")]
    try:
        return plink.find_panel([where_now(run, bed) for bed in beds])
    except InputError as error:
        raise InputError(f"The run's panel cannot be read. Say where it is with --ld. {error}") from None


def line_up(session: Session, beds: Sequence[File], name: str) -> str:
    """The stage that has a panel lined up with the SNPs: the run's own if it can be, or else one of this name."""
    keys = [session.key(Panel.of(beds, tagging=tagging)) for tagging in (False, True)]
    if not beds or (session.current.has("panel") and session.current.entries["panel"].key in keys):
        session.drop(name)
        return "panel" if beds else ""
    record = session.run(Panel.of(beds, name))
    common_build(session.current, {own.bed.path: own.build for own in record.filesets})
    return name


def _finemap(
    session: Session,
    settings: FinemapSettings,
    beds: Sequence[File],
    given: Matrices,
    lines: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Result:
    session.run(Finemap(settings, given, tuple(beds), line_up(session, beds, OWN_PANEL)))
    errors, run = update_report(session), session.current
    tables = {"sets": run.store.table(schema.SETS), "posteriors": run.store.table(schema.POSTERIORS)}
    if settings.prior_sd and settings.signals > 1:
        notes = [*notes, "--prior-sd counts only where one signal is mapped. Several are each given their own."]
    return published(session, ["finemap"], [*lines, *sections.finemap_lines(run)], [*notes, *errors], tables)


def _sample(cases: int | None, controls: int | None, n: int | None) -> tuple[int | None, float | None]:
    """Its size, and its share of cases."""
    counts = (cases, controls, n)
    if bool(cases) != bool(controls) or (cases and n) or any(count is not None and count < 1 for count in counts):
        raise InputError("Give --cases and --controls together, or --n for a quantitative trait, as numbers of people.")
    return (cases + controls, cases / (cases + controls)) if cases and controls else (n, None)


def _alpha(alpha: float | str | None, prior: str) -> float | str:
    if alpha and prior != "dirichlet":
        raise InputError("--alpha goes with --prior dirichlet.")
    try:
        return float(alpha or 1)
    except ValueError:
        return str(alpha)


def _matrices(patterns: Path | Sequence[Path] | None, panel_size: int | None, ld: object) -> Matrices:
    if bool(patterns) != bool(panel_size) or (patterns and ld) or (panel_size or 2) < 2:
        raise InputError(
            "--ld-matrix takes the place of --ld, and needs --panel-size: the people that it was made from."
        )
    files = list(filter(matrices.is_matrix, expand(as_texts(patterns), "--ld-matrix")))
    if patterns and not files:
        raise InputError("--ld-matrix names no matrix. Their names end in .ld or .vcor1 (perhaps .bin), .npz or .npy.")
    return Matrices(tuple(files), tuple(map(matrices.list_of, files)), panel_size or 0)


def _require_sound(settings: FinemapSettings) -> None:
    require_probability("coverage", settings.threshold)
    if settings.prior not in PRIORS:
        raise InputError(f"--prior must be one of {', '.join(PRIORS)}.")
    if settings.prior_column and settings.prior != "flat":
        raise InputError("Give either --prior or --prior-column.")
    has_scale = settings.prior_sd is None or settings.prior_sd > 0
    if not (has_scale and settings.flank >= 0 and settings.replicates >= FEWEST_REPLICATES):
        raise InputError(f"prior_sd must be above 0, flank_kb 0 or more, and replicates {FEWEST_REPLICATES} or more.")
    for region in settings.regions:
        parse_region(region)


def with_signals(settings: FinemapSettings, signals: int | None, has_ld: bool) -> FinemapSettings:
    """Several by default, if there is LD to tell them apart."""
    can_have_several = has_ld and settings.prior != "dirichlet"
    if signals is not None and not 1 <= signals <= MOST_SIGNALS:
        raise InputError(f"--signals must be from 1 to {MOST_SIGNALS}.")
    if signals and signals > 1 and not can_have_several:
        raise InputError("Several signals need a panel (--ld), and a prior other than dirichlet. Or give --signals 1.")
    return replace(settings, signals=signals or (USUAL_SIGNALS if can_have_several else 1))


def finemap(
    folder: Path | None = None,
    *,
    gwas: Path | Sequence[Path] | None = None,
    out: Path | None = None,
    ld: Path | Sequence[Path] | None = None,
    ld_matrix: Path | Sequence[Path] | None = None,
    panel_size: int | None = None,
    signals: int | None = None,
    region: str | Sequence[str] | None = None,
    prior: str = "flat",
    prior_column: str | None = None,
    alpha: float | str | None = None,
    prior_sd: float | None = None,
    coverage: float = 0.95,
    cases: int | None = None,
    controls: int | None = None,
    n: int | None = None,
    flank_kb: float = 250,
    replicates: int = 1000,
    threshold: float | None = None,
    column: Mapping[str, str] | Sequence[str] | None = None,
    overwrite: bool = False,
    client: Client | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Result:
    """Posteriors and credible sets for every locus: of several signals, if there is a panel.

    Parameters
    ----------
    folder
        A finished run's folder.
    gwas, out
        In place of `folder`: summary statistics to fine-map on their own, and the folder for the results.
    ld
        A panel's PLINK .bed or .pgen files, or VCFs. By default, the run's.
    ld_matrix, panel_size
        In place of a panel: precomputed matrices of r with their lists of SNPs, and the people behind them.
    signals
        The most that a locus may have: 10 with a panel. With 1, sets get their corrected coverage.
    region
        Stretches such as "chr17:43000000-45000000", to be fine-mapped in place of the loci.
    prior_column
        A column of prior weights, such as PolyFun's SNPVAR: the GWAS's, or an annotation table's.
    prior
        "flat", "functional" or "dirichlet".
    alpha
        For the Dirichlet prior: a number, "power", or a covariate column.
    prior_sd
        For one signal: the SD of a causal effect, in the units of beta. By default the scale is found from SE, N
        and frequency.
    coverage
        Of the credible sets.
    cases, controls, n
        The numbers of people, for a GWAS that has neither standard errors nor columns that count them.
    flank_kb
        How far a window reaches from its lead.
    replicates
        Simulations for each plausible SNP, for corrected coverage.
    threshold, column
        With `gwas`: the threshold for loci (5e-8), and the file's columns by role.
    overwrite
        Write into a folder that holds other files or another run. What is replaced is kept.
    client, scheduler, workers
        Where tasks run: a Dask client, a scheduler's address, or a number of new processes. By default, in threads.

    Returns
    -------
    The tables `sets` and `posteriors`. They are in the store and the report too.
    """
    if bool(folder) == bool(gwas) or (folder and (out or threshold or column)):
        raise InputError("Give a finished run's folder; or --gwas and --out, which --threshold and --column go with.")
    size, case_share = _sample(cases, controls, n)
    settings = FinemapSettings(
        prior=prior.lower(),
        alpha=_alpha(alpha, prior.lower()),
        prior_sd=prior_sd,
        threshold=coverage,
        n=size,
        case_share=case_share,
        flank=round(flank_kb * 1000),
        replicates=replicates,
        prior_column=prior_column or "",
        regions=tuple(as_texts(region)),
    )
    _require_sound(settings)
    precomputed, tasks = _matrices(ld_matrix, panel_size, ld), where(client, scheduler, workers)
    if folder:
        with following(folder, "finemap", tasks, overwrite) as session:
            beds = [] if ld_matrix else panel_for(session.current, ld)
            return _finemap(session, with_signals(settings, signals, bool(beds or ld_matrix)), beds, precomputed)
    settings = with_signals(settings, signals, bool(ld or ld_matrix))
    given: dict[str, Any] = {
        "gwas": gwas,
        "out": out,
        "ld": ld,
        "threshold": threshold,
        "column": column,
        "covariate": settings.weight_column,
    }
    digests = Digests()
    config = Config.load(**{key: value for key, value in given.items() if value}, overwrite=overwrite, tagging=False)
    config, inputs = pipeline.check(config, digests, "finemap")
    with sessions.opened(locate(config.out), "finemap", tasks, overwrite=overwrite, digests=digests) as session:
        pipeline.require_same_study(session.current, config, inputs, digests, "finemap")
        summary = pipeline.run_stages(session, config, inputs, "finemap")
        session.run(Results())
        read = summary.variants
        return _finemap(
            session, settings, inputs.beds, precomputed, words.reading_lines(read), [*read.notes, *summary.loci.notes]
        )
