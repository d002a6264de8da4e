"""A run's figures as Dask tasks."""

import contextlib
from collections.abc import Sequence
from importlib import import_module

from dask.task_spec import TaskRef

from annofdr.engine.runner import Runner
from annofdr.report.sheets import Picture, Sheet
from annofdr.store.run import Run

STAGES = ("variants", "annotations", "components", "fit", "score", "loci", "summary")
"""Those that the figures are drawn from."""
NAMES = ("manhattan", "scree", "loadings", "scaling", "shifts", "steps", "covariates", "discoveries")
"""Of the figures that a run may have, in the report's order."""
Placed = tuple[str, Picture]
"""With its section of the report."""


def _import_plotting() -> None:
    with contextlib.suppress(Exception):  # `_plan` will meet the same error, and report it
        for module in ("annofdr.report.figures", "annofdr.store.dataset", "matplotlib.backends.backend_agg"):
            import_module(module)


def prepare(runner: Runner) -> list[TaskRef]:
    """Add a task that imports the plotting libraries on an idle core, so that the run's end need not wait for that."""
    runner.keep(task := runner.task("import_plotting", "all", _import_plotting, priority=-1))
    return [task]


def run_sheets(run: Run) -> dict[str, tuple[str, Sheet]]:
    # Matplotlib and xarray take a second to import, which most commands do not need.
    from annofdr.report.figures import run_figures
    from annofdr.store.dataset import open_dataset

    sections = run_figures(open_dataset(run, STAGES, chunked=False))
    return {sheet.name: (section, sheet) for section, own in sections.items() for sheet in own}


def _plan(run: Run, *_prepared: None) -> dict[str, tuple[str, Sheet]] | Picture:
    try:
        return run_sheets(run)
    except Exception as error:  # no plot is worth the tables
        return Picture("all", error=f"The figures could not be drawn: {type(error).__name__}: {error}.")


def _draw(plan: dict[str, tuple[str, Sheet]] | Picture, names: tuple[str, ...]) -> list[Placed]:
    if isinstance(plan, Picture):
        return [("summary", plan)]
    return [(section, sheet.embedded()) for name, (section, sheet) in plan.items() if name in names]


def start_figures(runner: Runner, run: Run, prepared: Sequence[TaskRef] = ()) -> list[TaskRef]:
    """Add tasks that run beside whatever comes next. Drawing holds the GIL, so one process gets one task."""
    plan = runner.task("plan_figures", "all", _plan, run.only(STAGES), *prepared, priority=1)
    groups = [NAMES] if runner.n_workers == 1 else [(name,) for name in NAMES]
    tasks = [runner.task("draw", names[0], _draw, plan, names, priority=1) for names in groups]
    runner.keep(*tasks)
    return tasks


def gather_figures(runner: Runner, tasks: list[TaskRef]) -> dict[str, list[Picture]]:
    """By section."""
    placed = dict.fromkeys(pair for own in runner.compute(tasks) for pair in own)
    runner.release(*tasks)
    figures: dict[str, list[Picture]] = {}
    for section, picture in sorted(placed, key=lambda pair: ("all", *NAMES).index(pair[1].name)):
        figures.setdefault(section, []).append(picture)
    return figures
