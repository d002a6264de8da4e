"""A finished run as an xarray Dataset."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from upath import UPath

from annofdr.errors import InputError
from annofdr.stats.reduce.ranks import RankSummary
from annofdr.store.covariates import Covariates
from annofdr.store.dataset import open_dataset
from annofdr.store.matrix import Matrix
from annofdr.store.run import Run

_STAGES = (
    "variants", "annotations", "components", "traits", "panel", "fit", "score", "loci", "finemap", "genome_wide",
    "marks", "specificity", "deviations", "shared", "coloc",
)  # fmt: skip


def _lazy(function: Callable[..., np.ndarray], run: Run, *other_chunks: tuple[int, ...]) -> da.Array:
    """Blocks of float32 from a function of a partition's rows and the block's place along the other axes."""

    def block(block_info: Any = None) -> np.ndarray:
        rows, *others = block_info[None]["array-location"]
        return function(slice(*rows), *(start for start, _ in others))

    sizes = tuple(span.stop - span.start for span in run.store.axis.partitions())
    return da.map_blocks(block, chunks=(sizes, *other_chunks), meta=np.empty((0,) * (1 + len(other_chunks)), "f4"))


def _one_feature(matrix: Matrix, features: np.ndarray, span: slice, cell_type: int, mark: int) -> np.ndarray:
    if features[cell_type, mark] < 0:
        return np.full((span.stop - span.start, 1, 1), np.nan, np.float32)
    return matrix.feature(features[cell_type, mark], span).reshape(-1, 1, 1)


def _scores(covariates: Covariates, span: slice, _: int) -> np.ndarray:
    pieces = covariates.matrix.pieces(span)
    return np.hstack([covariates.scores(covariates.matrix.block(piece)) for piece in pieces]).T


def _annotation(run: Run, matrix: Matrix) -> xr.DataArray:
    """A block for each mark of each cell type, so that selecting one reads nothing of the others."""
    rows, cell_types = pd.factorize(np.array(matrix.cell_types))
    columns, marks = pd.factorize(np.array(matrix.marks))
    features = np.full((len(cell_types), len(marks)), -1)
    features[rows, columns] = np.arange(len(rows))
    values = _lazy(partial(_one_feature, matrix, features), run, (1,) * len(cell_types), (1,) * len(marks))
    return xr.DataArray(values, {"cell_types": cell_types, "marks": marks}, ("variants", "cell_types", "marks"))


def open_results(out: str | PathLike[str] | UPath) -> xr.Dataset:
    """Open a run's folder. Nothing large is read until it is used.

    Parameters
    ----------
    out
        The run's output folder.

    Returns
    -------
    The variables of the store's groups, side by side; and as lazy views of them `p`, `v` and `fdr`, `annotation`
    (variants, cell_types, marks), and `score` (variants, components). `attrs["run"]` is the run's summary.
    """
    run = Run.open(out)
    results = open_dataset(run, _STAGES, chunked=True)
    results.encoding |= {"folder": run.out, "run": run}  # the run keeps alive what a migration added
    for name in ("p", "v", "fdr"):
        results[name] = 10 ** -results[f"neg_log10_{name}"]
    covariates = Covariates.of(run, run.fit.marks)
    if covariates.matrix.marks:
        results["annotation"] = _annotation(run, covariates.matrix)
    if covariates.projection:
        results["score"] = (
            ("variants", "components"),
            _lazy(partial(_scores, covariates), run, (run.components.n_components,)),
        )
    return results


def run_of(results: xr.Dataset) -> Run:
    """The folder that some results were opened from, if it still holds them."""
    run = Run.open(results.encoding["folder"]) if "folder" in results.encoding else None
    if (
        not run
        or run.summary.run_id != results.attrs["run"]["run_id"]
        or results.sizes["variants"] != run.variants.n_snps
    ):
        raise InputError("These results are a selection, or their folder has changed. Use open_results again.")
    return run


def _ranks_of_block(summaries: list[RankSummary], block: np.ndarray) -> np.ndarray:
    columns = block.reshape(len(block), -1).T
    return np.array([own.ranks(column) for own, column in zip(summaries, columns, strict=True)]).T.reshape(block.shape)


def ranks(values: xr.DataArray) -> xr.DataArray:
    """Exact mid-ranks in (0, 1) along the SNPs. Ties share a rank, and NaN stays NaN.

    Parameters
    ----------
    values
        A per-SNP variable, such as one component's score. If it has further dimensions, each of its columns is
        ranked on its own. This process holds the distinct values of each.

    Returns
    -------
    The ranks, lazily, in the same shape.
    """
    along = "variants" if "variants" in values.dims else values.dims[0]
    by_snp = values.transpose(along, ...).chunk({name: -1 for name in values.dims if name != along})
    parts = [
        [RankSummary.of(column) for column in block.compute().reshape(block.shape[0], -1).T]
        for block in by_snp.data.blocks
    ]
    summaries = [RankSummary.merge(own) for own in zip(*parts, strict=True)]
    ranked = by_snp.data.map_blocks(partial(_ranks_of_block, summaries), meta=np.empty((0,) * values.ndim))
    return by_snp.copy(data=ranked).transpose(*values.dims)
