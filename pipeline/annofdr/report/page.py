"""report.html: one file, with nothing to fetch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import jinja2
from dask.task_spec import TaskRef

from annofdr.config import UNRECORDED
from annofdr.engine.session import Session
from annofdr.engine.stage import Job, Stage
from annofdr.prose import counted
from annofdr.report import drawing, loci, methods, sections, words
from annofdr.report.sections import Section
from annofdr.report.sheets import Picture
from annofdr.stages.views import Views
from annofdr.store import records
from annofdr.store.catalogue import REPORT
from annofdr.store.run import Run

MOST_ROWS = 300
LONGEST_CELL = 120


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("annofdr.report"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"thousands": "{:,}".format, "cell": _cell}
    environment.globals |= {"words": words, "counted": counted, "most_rows": MOST_ROWS, "unrecorded": UNRECORDED}
    environment.globals |= {"script": loci.script, "script_hash": loci.script_hash}
    return environment


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.3g}"
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def _loci(run: Run) -> str:
    table = loci.LociTable.of(run)
    return _templates().get_template("loci.html").render(run=run.summary, rows=table.rows, packed=table.packed)


def _split(page: str, name: str) -> tuple[str, str, str]:
    """What comes before a section, the section, and what follows. Users' text is escaped, so it holds no such mark."""
    before, _, rest = page.partition(f"<!--{name}-->")
    inside, _, after = rest.partition(f"<!--/{name}-->")
    return f"{before}<!--{name}-->", inside, f"<!--/{name}-->{after}"


@dataclass(frozen=True)
class Report(Stage[records.Followup]):
    """Drawing is slow, so what has not changed is taken from the earlier page."""

    stages: tuple[str, ...]
    earlier: str = field(compare=False)
    changed: frozenset[str] = field(compare=False)
    given: Mapping[str, Section] = field(compare=False)
    figures: list[TaskRef] = field(compare=False)

    name = "report"
    record = records.Followup
    files = (REPORT,)

    @property
    def reads(self) -> tuple[str, ...]:
        return self.stages

    def _section(self, name: str, run: Run, pictures: list[Picture]) -> str:
        kind = sections.KINDS[name]
        if not any(map(run.has, kind.stages)):
            return ""
        kept = _split(self.earlier, name)[1]
        if kept and self.changed.isdisjoint(kind.stages):
            return kept
        if (section := self.given.get(name) or (kind.make and kind.make(run))) is None:
            return ""
        pictures += (figures := [sheet.embedded() for sheet in section.sheets])
        template = _templates().get_template("section.html")
        return template.render(
            name=name, title=section.title, paragraphs=section.paragraphs, figures=figures, rows=section.table
        )

    def compute(self, job: Job) -> records.Followup:
        pictures: list[Picture] = []
        if not job.run.has("summary"):
            page = _templates().get_template("base.html").render()
        elif "summary" not in self.changed and loci.script_hash() in self.earlier:  # else another version wrote it
            page = self.earlier
        else:
            figures = drawing.gather_figures(job.runner, self.figures or drawing.start_figures(job.runner, job.run))
            pictures += (picture for own in figures.values() for picture in own)
            page = _templates().get_template("run.html").render(run=job.run.summary, figures=figures)
        parts = {name: self._section(name, job.run, pictures) for name in sections.KINDS}
        parts["methods"] = _templates().get_template("methods.html").render(methods=methods.Methods.of(job.run))
        if job.run.has("summary") and not (_split(page, "loci")[1] and self.changed.isdisjoint(loci.STAGES)):
            parts["loci"] = _loci(job.run)
        for name, part in parts.items():
            before, _, after = _split(page, name)
            page = before + part + after
        job.save(REPORT, page.encode(errors="replace"))
        return records.Followup(notes=tuple(picture.error for picture in pictures if picture.error))


def supply_views(session: Session) -> None:
    """A migrated run has none."""
    if session.current.has("summary") and not session.current.has("views"):
        session.run(Views.of(session.current))


def update_report(
    session: Session, figures: list[TaskRef] | None = None, given: Mapping[str, Section] | None = None
) -> list[str]:
    """Bring the page into line with the session's stages. Gives the errors of any figures that failed."""
    supply_views(session)
    shown = [*drawing.STAGES, "views", *(stage for kind in sections.KINDS.values() for stage in kind.stages)]
    shown += methods.stages_of(session.current)
    earlier = (session.out / REPORT).read_bytes().decode() if session.is_intact("report") else ""
    changed = frozenset(stage for stage in shown if session.has_changed([stage]))
    report = Report(tuple(filter(session.current.has, shown)), earlier, changed, given or {}, figures or [])
    return list(session.run(report).notes)
