"""A run's results in the formats that other tools take."""

import datetime
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl
import yaml
from upath import UPath

from annofdr import __version__, pvalues
from annofdr.engine.stage import Job, Stage
from annofdr.errors import InputError
from annofdr.genome import X
from annofdr.io import contigs
from annofdr.io.export import tsv
from annofdr.io.export.formats import FORMATS, FUMA_GRCH38, RSID, SMALLEST
from annofdr.prose import counted
from annofdr.store import paths, records, schema
from annofdr.store.run import Run
from annofdr.store.store import Store

_VARIABLES = [
    *(n for n, own in schema.VARIANTS.items() if own.dimensions == ("variants",)),
    "neg_log10_v",
    "neg_log10_fdr",
]
_SSF_NEEDS = ("effect_allele", "other_allele", "beta", "se", "frequency")


def _rows(store: Store, span: slice, names: list[str]) -> pl.DataFrame:
    rows, genome = store.frame(span, *names), store.axis.genome
    if "sign" in rows and "beta" not in rows:
        sign = rows["sign"].to_numpy()
        z = np.where(sign != 0, sign * pvalues.to_z(rows["neg_log10_p"]), np.nan).astype(np.float32)
        rows = rows.with_columns(z=pl.Series(z, nan_to_null=True))
    named = contigs.names(rows["chrom"], genome)
    code = rows["chrom"].cast(pl.String) if genome.is_human else named
    return rows.drop("sign", strict=False).with_columns(named, code=code, is_human=genome.is_human)


def _write_parquet(tables: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    from pyarrow import parquet

    first = next(tables).to_arrow()
    with parquet.ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.to_arrow())


def _ssf_metadata(target: UPath, build: str, md5: str) -> bytes:
    metadata = {
        "genome_assembly": build or None,
        "coordinate_system": "1-based",
        "data_file_name": target.name,
        "data_file_md5sum": md5,
        "file_type": "GWAS-SSF v1.0",
        "is_harmonised": False,
        "is_sorted": True,
        "date_metadata_last_modified": datetime.date.today(),
        "author_notes": f"annofdr_v_value is a conditional-FDR v-value from annofdr {__version__}, not a p-value.",
    }
    return yaml.safe_dump(metadata, sort_keys=False).encode()


@dataclass(frozen=True)
class Export(Stage[records.Followup]):
    kind: str
    statistic: str
    """What PLINK, FUMA and LocusZoom get as p."""
    build: str

    record = records.Followup
    reads = ("variants", "score")

    def __post_init__(self) -> None:
        if self.kind not in FORMATS or self.statistic not in ("p", "v"):
            raise InputError(f"The formats are {', '.join(FORMATS)}, and the statistic is p or v.")
        if self.kind in ("fuma", "locuszoom") and self.build == "NCBI36":
            raise InputError(f"The run is on NCBI36, which {self.kind} would misread. Run again with --chain.")

    @property
    def name(self) -> str:
        return f"export_{self.kind}" + (f"_{self.statistic}" if FORMATS[self.kind].takes_statistic else "")

    @property
    def files(self) -> tuple[str, ...]:
        layout = FORMATS[self.kind]
        return self.files_for(
            "export/" + (layout.file.replace(".", f".{self.statistic}.", 1) if layout.takes_statistic else layout.file)
        )

    def files_for(self, table: str) -> tuple[str, ...]:
        return (table, f"{table}-meta.yaml") if self.kind == "ssf" else (table,)

    def _advice(self, store: Store) -> Iterator[str]:
        """What a user must know before handing the file on."""
        if self.kind == "fuma" and self.build == "GRCh38":
            yield "Select GRCh38 in FUMA. It then allows no further columns, so the file has only one statistic."
            yield "Identifiers, standard errors and sample sizes were left out for the same reason."
        if self.kind in ("fuma", "ssf") and not self.build:
            effect = "FUMA will assume GRCh37" if self.kind == "fuma" else "genome_assembly is empty in the -meta.yaml"
            yield f"The genome build is not evident, so {effect}. A run's --build states it."
        if self.kind == "ssf" and (absent := [name for name in _SSF_NEEDS if not store.has(name)]):
            yield f"This format needs {', '.join(absent)}, which the GWAS lacks, so it may be rejected."

    def _losses(self, store: Store) -> Iterator[str]:
        """What the format cannot hold."""

        def count(is_lost: pl.Expr) -> int:
            names = is_lost.meta.root_names()
            return sum(store.frame(span, *names).select(is_lost.sum()).item() for span in store.axis.chunks())

        is_too_small = pl.max_horizontal("neg_log10_p", "neg_log10_v") > SMALLEST
        if self.kind in ("plink", "fuma") and (n := count(is_too_small)):
            yield f"{counted(n, 'SNP')} had p or v below 1e-300, which was written as 1e-300."
        if self.kind == "plink" and (n := count(pl.col("id").str.contains(r"\s"))):
            yield f"{counted(n, 'identifier')} had a space, which became an underscore."
        if self.kind == "ssf" and (n := count(~pl.col("id").str.contains(RSID))):
            yield f"The format takes only rsIDs, so {counted(n, 'other identifier')} became #NA."
        unread = (size for chrom, size in store.axis.sizes if chrom > X and store.axis.genome.is_human)
        if self.kind == "fuma" and (n := sum(unread)):
            yield f"FUMA will drop the {counted(n, 'SNP')} on Y and MT."

    def write(self, run: Run, target: UPath) -> records.Followup:
        store, layout, names = run.store, FORMATS[self.kind], list(_VARIABLES)
        dropped = list(self._losses(store))
        if self.kind == "fuma" and self.build == "GRCh38":
            layout = FUMA_GRCH38
        elif self.kind == "fuma" and not all(
            store.column("id", s).str.contains(RSID).all() for s in store.axis.chunks()
        ):
            names.remove("id")  # FUMA fails on other identifiers, and can look rsIDs up
            dropped.append("The identifiers were left out, since not all are rsIDs. FUMA finds SNPs by position.")
        tables = (
            pl.DataFrame(layout.arrange(_rows(store, span, names), self.statistic)) for span in store.axis.chunks()
        )
        digest, missing = hashlib.md5(usedforsecurity=False), "#NA" if self.kind == "ssf" else "NA"
        with paths.replacing(target) as stream:
            if self.kind == "parquet":
                _write_parquet(tables, stream)
            for number, table in enumerate(tables):
                stream.write(
                    text := tsv.to_bytes(table, header=number == 0, missing=missing, gzip=target.suffix == ".gz")
                )
                digest.update(text if self.kind == "ssf" else b"")
        for name in self.files_for(target.name)[1:]:
            paths.write_whole(target.with_name(name), _ssf_metadata(target, self.build, digest.hexdigest()))
        return records.Followup(notes=(*dropped, *self._advice(store)))

    def compute(self, job: Job) -> records.Followup:
        return self.write(job.run, job.folder / self.files[0])
