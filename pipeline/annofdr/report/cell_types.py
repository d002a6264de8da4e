"""The tests of cell types, in words and figures. All of them rank by z, as the tables do."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from annofdr.report.sheets import Sheet
from annofdr.stages.enrich.posteriors import FDR
from annofdr.stages.neighbourhoods import is_of_ld
from annofdr.store import records, schema
from annofdr.store.run import Run
from annofdr.store.schema import TableSchema

MOST_TRAIT_PANELS = 6
MOST_NAMED = 3
MOST_LISTED = 5
THE_GWAS = "the GWAS"
_OF_MARK = pl.when(pl.col("mark") == "peak").then("cell_type").otherwise(pl.format("{} {}", "cell_type", "mark"))


@dataclass(frozen=True)
class _Kind:
    stage: str
    schema: TableSchema
    title: str
    label: pl.Expr


KINDS = {
    "genome_wide": _Kind("genome_wide", schema.GENOME_WIDE, "Genome-wide test", _OF_MARK),
    "marks": _Kind("marks", schema.MARKS, "Enrichment of marks", _OF_MARK),
    "deviations": _Kind("deviations", schema.DEVIATIONS, "Accessibility deviations", pl.col("sample")),
    "cheers": _Kind("deviations", schema.CHEERS, "CHEERS", pl.col("sample")),
    "specificity": _Kind("specificity", schema.SPECIFICITY, "Difference from the control", pl.col("cell_type")),
}
STAGES = tuple(dict.fromkeys(kind.stage for kind in KINDS.values()))


def _spell(row: Mapping[str, Any]) -> str:
    size = f"{row['enrichment']:.1f}-fold, " if "enrichment" in row else ""
    return f"{row['label']} ({size}z {row['z']:.1f}, FDR {row['fdr']:.2g})"


def _finding(rows: pl.DataFrame) -> str:
    """The best rows of one trait's test, if any pass."""
    if passing := rows.filter(pl.col("fdr") <= FDR, pl.col("z") > 0).head(MOST_NAMED).rows(named=True):
        return ", ".join(map(_spell, passing))
    return f"none passes an FDR of {FDR}; the nearest is {_spell(rows.row(0, named=True))}"


def _joint_finding(table: pl.DataFrame) -> list[str]:
    if "joint_step" not in table or table["joint_p"].count() < 2:
        return []
    leader, *others = table.drop_nulls("joint_step").sort("joint_step")["label", "joint_z"].rows()
    named = ", ".join(f"{label} (z {z:.1f})" for label, z in others)
    return [f"Once {leader[0]} is known, {f'these remain: {named}' if others else 'no other cell type remains'}."]


@dataclass(frozen=True)
class Test:
    name: str
    title: str
    table: pl.DataFrame
    """Best first, with a `trait` and a `label` for each row."""

    @property
    def by_trait(self) -> dict[str, pl.DataFrame]:
        return {rows["trait"][0]: rows for rows in self.table.drop_nulls("z").partition_by("trait")}

    def lines(self) -> list[str]:
        findings = [
            f"{self.title}{'' if trait == THE_GWAS else f', {trait}'}: {_finding(rows)}."
            for trait, rows in self.by_trait.items()
        ]
        return [*(findings or [f"{self.title}: there is too little to test."]), *_joint_finding(self.table)]

    def best(self) -> pl.DataFrame:
        rows = pl.concat(own.head(MOST_LISTED) for own in self.by_trait.values())
        return rows.select(test=pl.lit(self.title), trait="trait", name="label", z="z", p="p", fdr="fdr")

    def sheet(self) -> Sheet:
        from annofdr.plot.enrich import heat_map, ranked

        by_trait = self.by_trait
        caption = f"{self.title}. Filled points pass an FDR of {FDR}."
        if THE_GWAS in by_trait:  # the page's width leaves room for cell types' full names
            return Sheet(self.name, caption, [partial(ranked, by_trait[THE_GWAS], title=caption, width=80)], 1, 3.8)
        panels = [partial(ranked, rows, title=trait) for trait, rows in list(by_trait.items())[:MOST_TRAIT_PANELS]]
        if "sample" in self.table and len(by_trait) > 1:
            panels.append(partial(heat_map, self.table.drop_nulls("z"), rows="trait", columns="sample"))
        if self.name == "marks":
            first = next(iter(by_trait))
            panels.append(partial(heat_map, self.table.filter(trait=first), rows="cell_type", columns="mark"))
            caption += f" The heat map is of {first}; its grey marks hold too little posterior to test."
        return Sheet(self.name, caption, panels, 2, 3.8)


def tables_of(run: Run, stages: Collection[str] = STAGES) -> dict[str, pl.DataFrame]:
    """Those that these stages made."""
    present = {name: kind for name, kind in KINDS.items() if kind.stage in stages and run.has(kind.stage)}
    tables = {name: run.only([kind.stage]).store.table(kind.schema) for name, kind in present.items()}
    return {name: table for name, table in tables.items() if len(table)}


def tests_of(run: Run, stages: Collection[str] = STAGES) -> list[Test]:
    found = []
    for name, table in tables_of(run, stages).items():
        title = f"Difference from {table['control'][0]}" if "control" in table else KINDS[name].title
        if name == "marks":
            table = table.filter([not is_of_ld(mark) for mark in table["mark"]])
        trait = pl.col("trait") if "trait" in table else pl.lit(THE_GWAS)
        found.append(Test(name, title, table.with_columns(trait=trait, label=KINDS[name].label)))
    return found


def lines(run: Run, stages: Collection[str] = STAGES) -> list[str]:
    """Each stage's findings, and then its notes."""
    found = []
    for stage in (own for own in STAGES if own in stages and run.has(own)):
        found += [line for test in tests_of(run, [stage]) for line in test.lines()]
        found += run.record(stage, records.Followup).notes
    return found
