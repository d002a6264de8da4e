"""The genome-wide test of cell types."""

import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import norm

import annofdr
from annofdr import pvalues
from annofdr.engine.runner import Runner
from annofdr.io.annotations.names import cell_types_and_marks
from annofdr.io.files import File
from annofdr.stages.enrich.genome_wide import genome_wide_tests
from annofdr.stages.enrich.tested import Annotations
from annofdr.stats.enrich import genome_wide
from annofdr.stats.enrich.genome_wide import Design, Moments, Slopes
from annofdr.store.run import Run
from conftest import cli, folder_of, open_report, table

PROMOTER, ENHANCER = 0, 1
T_CELL, LIVER = 0, 3


def designs(rng, n_blocks=60, size=50):
    """The posterior follows the first and third annotations. The second resembles the first."""
    covariates = np.vstack([np.ones(n_blocks * size), rng.standard_normal((2, n_blocks * size))])
    x = rng.standard_normal((3, n_blocks * size)) + covariates[1]
    x[1] += x[0]
    y = 0.3 * x[0] + 0.15 * x[2] + covariates[2] + rng.standard_normal(n_blocks * size)
    covariates = np.vstack([covariates, covariates[1] * 1e4, 0 * y])
    parts = (np.split(own, n_blocks, axis=-1) for own in (rng.uniform(1, 3, len(y)), np.vstack([y, x]), covariates))
    return [Design(block, *own) for block, own in enumerate(zip(*parts, strict=True))]


def by_statsmodels(parts, annotations):
    names = ("values", "covariates", "weights")
    values, covariates, weights = (np.hstack([getattr(part, name) for part in parts]) for name in names)
    blocks = np.repeat(np.arange(len(parts)), len(parts[0].weights))
    model = sm.WLS(values[0], np.vstack([values[np.add(annotations, 1)], covariates[:3]]).T, weights)
    return model.fit(cov_type="cluster", cov_kwds={"groups": blocks})


def test_slopes_and_the_joint_step_equal_a_regression_with_clustered_errors():
    parts = designs(np.random.default_rng(0))
    moments = Moments.join([Moments.of(part) for part in parts])
    sums = np.array([genome_wide.single_sums(part, moments.slopes()) for part in parts])
    found = Slopes.of(sums[:, 0], sums[:, 1], moments.squares[1:])
    expected = [by_statsmodels(parts, [n]) for n in range(3)]
    np.testing.assert_allclose(found.slope, [own.params[0] for own in expected])
    np.testing.assert_allclose(found.se, [own.bse[0] for own in expected], rtol=0.03)
    joint = np.array([genome_wide.joint_sums(part, moments.slopes(), np.arange(3)) for part in parts])
    chosen, p = genome_wide.stepwise(joint, 0.01)
    assert found.p.max() < 1e-4
    assert chosen == [0, 2]
    assert norm.isf(p[1]) == pytest.approx(by_statsmodels(parts, [1, 0, 2]).tvalues[0], abs=0.05)


@pytest.fixture(scope="module")
def tested(world, client, tmp_path_factory):
    """The table of a study with some prior. One run serves for all, with other p-values each time."""
    folder, rng = tmp_path_factory.mktemp("genome_wide"), np.random.default_rng(0)
    world.write_segments(folder)
    gwas = world.summary_statistics(world.noise(rng))
    annofdr.run(gwas=gwas, segments=f"{folder}/*.bed.gz", out=folder / "out", client=client)
    run, runner = Run.open(folder / "out"), Runner(client)

    def test(prior, n_causal=500):
        z = world.signal(world.effects(rng, n_causal, prior)) + world.noise(rng)
        run.store.array("neg_log10_p").write(slice(0, len(z)), pvalues.from_z(z))
        return genome_wide_tests(runner, run, Annotations.of(run)).to_pandas()

    yield test
    runner.close()


@pytest.mark.parametrize("shared", [np.mean, np.max])
def test_active_chromatin_names_no_cell_type(world, tested, shared):
    prior = 1 + 20 * shared(np.isin(world.states, [PROMOTER, ENHANCER]), axis=0)
    z = np.concatenate([tested(prior).z for _ in range(10)])
    assert np.mean(z > 1.645) < 0.08
    assert 0.75 < z.std() < 1.25


def test_two_causal_cell_types_lead_and_both_remain(world, tested):
    found = tested(1 + 40 * (world.states[[T_CELL, LIVER]] == ENHANCER).sum(axis=0), 1500)
    remaining = found.dropna(subset="joint_step")
    assert set(zip(remaining.cell_type, remaining.mark, strict=True)) == {("Tcell", "enhancer"), ("Liver", "enhancer")}
    assert remaining.index.tolist() == [0, 1]
    assert set(found.mark) == {"enhancer", "promoter", "transcribed"}


def test_text_table_and_report_name_one_leader_without_fine_mapping(copied, browser):
    printed = cli("enrich", copied)
    found = table(copied / "enrich/genome_wide.tsv")
    assert found.cell_type[0] in ("Tcell", "Bcell")
    assert printed.startswith("Genome-wide test: ")
    leader = f"{found.cell_type[0]} enhancer (z {found.z[0]:.1f}"
    assert printed.index(leader) == printed.index("(") - len(f"{found.cell_type[0]} enhancer ")
    assert leader in open_report(browser, copied / "report.html").locator("#enrich + p").inner_text()


def test_in_every_table_z_is_the_normal_score_of_p(copied, client):
    annofdr.finemap.run(copied, client=client)
    tables = annofdr.enrich.run(copied, control="Muscle", client=client).tables
    assert list(tables) == ["genome_wide", "marks", "specificity"]
    for name, rows in tables.items():
        rows = rows.dropna(subset="p")
        assert rows.z.is_monotonic_decreasing
        np.testing.assert_allclose(rows.p, 2 * norm.sf(rows.z.abs()) if name == "specificity" else norm.sf(rows.z))
        np.testing.assert_array_equal(annofdr.open_results(copied)[f"{name}_z"], tables[name].z)


def test_peak_files_are_cell_types_with_marks_and_general_ones_are_held_fixed(run, example, gwas, save, client):
    for cell in ("Tcell", "Liver", "Brain"):
        rows = table(example / f"{cell}_segments.bed.gz", names=["chr", "start", "end", "state"])
        for state, mark in (("2_Enhancer", "H3K27ac"), ("1_Promoter", "ATAC")):
            text = rows[rows.state == state].iloc[:, :3].to_csv(sep="\t", header=False, index=False)
            folder = save(f"{cell}_{mark}.bed", text).parent
    shutil.copy(folder / "Liver_ATAC.bed", folder / "promoter.bed")
    result = annofdr.enrich.run(folder_of(run(gwas=gwas, peaks=f"{folder}/*.bed")), client=client)
    found = result.tables["genome_wide"].set_index(["cell_type", "mark"])
    assert (len(found), found.index[0]) == (6, ("Tcell", "H3K27ac"))
    assert "held fixed: promoter." in str(result)
    assert pd.isna(found.z["Liver", "ATAC"])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("neuron_H3K27ac.bed.gz neuron_ATAC.bed.gz", [("neuron", "H3K27ac"), ("neuron", "ATAC")]),
        ("E034-H3K4me1.narrowPeak h3k4me1_E066.bed", [("E034", "H3K4me1"), ("E066", "H3K4me1")]),
        ("B.ATAC-seq.rep1.bed B.ATAC-seq.rep2.bed", [("B.rep1", "ATAC"), ("B.rep2", "ATAC")]),
        ("ATAC.bed Blood.bed Blood_Vessel.bed", [("ATAC", "peak"), ("Blood", "peak"), ("Blood_Vessel", "peak")]),
        ("a/x_ATAC.bed b/x_ATAC.bed", [("a/x_ATAC.bed", "peak"), ("b/x_ATAC.bed", "peak")]),
    ],
)
def test_a_files_name_gives_its_cell_type_and_mark(files, expected):
    assert cell_types_and_marks([File.at(name) for name in files.split()], "peak") == expected


@pytest.mark.filterwarnings("ignore:v equals p")
def test_one_region_gets_no_test_and_a_run_without_tagging_does(run, basic, gwas, client):
    region = run(**basic | {"gwas": gwas.query("chrom == 1 and pos < 9e6")})
    assert "takes SNPs in 20 megabases" in str(annofdr.enrich.run(folder_of(region), client=client))
    out = folder_of(run(**basic, annot=gwas[["chrom", "pos"]].assign(L2=gwas.pos % 7), tagging=False))
    result = annofdr.enrich.run(out, client=client)
    assert "held fixed: annot:L2." in str(result)
    assert "annotations, at the variant. Each" in (out / "report.html").read_text()
    assert "only at each SNP itself" in str(result)
    assert result.tables["genome_wide"].cell_type[0] in ("Tcell", "Bcell")
