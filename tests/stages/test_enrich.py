"""Cell-type enrichment."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
import statsmodels.api as sm

import annofdr
from annofdr.genome import HUMAN
from annofdr.io.annotations import accessibility as files
from annofdr.io.annotations.fasta import gc_content
from annofdr.io.annotations.labels import pool
from annofdr.io.files import File
from annofdr.stages.enrich import deviations as accessibility
from annofdr.stats.enrich import jackknife
from conftest import cli, folder_of, open_report, table, two_sided


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_matrix])
def test_deviations_equal_gchromvar(shared, form):
    counts, others, expected = (
        table(shared / f"reference/enrich/{n}.tsv") for n in ("counts", "weights_background", "expected")
    )
    found = annofdr.enrich.deviations(form(counts.iloc[:, 4:]), others.weight, others.iloc[:, 1:])
    np.testing.assert_allclose(found.deviation, expected.deviation, atol=1e-8)
    np.testing.assert_allclose(found.z, expected.z, atol=1e-8)


def test_the_published_cell_types_lead(shared, browser, tmp_path):
    printed = cli(
        "enrich",
        "--posteriors",
        shared / "data/posteriors/*.bed.gz",
        "--peaks",
        shared / "data/atac/*.gz",
        "--out",
        tmp_path,
    )
    assert "intensity alone" in printed
    leaders = table(tmp_path / "enrich/deviations.tsv").drop_duplicates("trait").set_index("trait")["sample"].to_dict()
    assert leaders == {"MCV": "Ery", "PLT_COUNT": "Mega", "MONO_COUNT": "Mono", "LYMPH_COUNT": "CD4"}
    assert open_report(browser, tmp_path / "report.html").locator("img").count() == 1


def made_up_peaks(rng, n=3000, n_samples=5):
    peaks = pl.DataFrame({"chrom": 1, "start": np.arange(n) * 100, "end": np.arange(n) * 100 + 50, "gc": rng.random(n)})
    return files.Accessibility(peaks, rng.poisson(rng.lognormal(2, 1.2, (n, n_samples))).astype(float), list("abcde"))


def in_peaks(peaks, posterior):
    return pl.DataFrame(
        {"chrom": 1, "pos": np.asarray(peaks) * 100 + 1, "id": [f"v{n}" for n in peaks], "posterior": posterior}
    )


@pytest.mark.parametrize("n_peaks", [2, 60])
def test_p_is_calibrated_also_on_a_few_peaks(n_peaks):
    rng = np.random.default_rng(n_peaks)
    traits = {str(n): in_peaks(rng.choice(3000, n_peaks, replace=False), rng.random(n_peaks)) for n in range(300)}
    p = accessibility.score_traits(made_up_peaks(rng), traits)[0]["p"]
    assert 0.035 < (p <= 0.05).mean() < 0.065
    assert (p <= 0.002).mean() < 0.006


def test_drivers_are_the_peaks_that_were_planted():
    data = made_up_peaks(np.random.default_rng(0))
    data.counts[:5, 2] += 300
    variants = pl.concat([in_peaks(range(40), 0.5), in_peaks([50], 1.0).with_columns(pl.col("pos") - 1)])
    scores, drivers = accessibility.score_traits(data, {"t": variants})
    assert scores.sort("z").select("sample", "n_peaks", "posterior_in_peaks", "posterior_total").row(-1) == (
        "c",
        40,
        20,
        21,
    )
    assert set(drivers.filter(sample="c")["variants"].head(5)) == {f"v{n}" for n in range(5)}


def test_matrix_market_pooling_fasta_and_tables(tmp_path):
    counts = np.array([[1, 0, 2, 9], [0, 3, 4, 9]])
    scipy.io.mmwrite(tmp_path / "matrix.mtx", scipy.sparse.coo_array(counts))
    texts = {
        "peaks.bed": "chr1\t0\t4\nchr2\t2\t8\n",
        "barcodes.tsv": "w\nx\ny\nz\n",
        "labels.csv": "cell,type\nw,T\nx,B\ny,T\n",
        "g.fa": ">chr1 first\nGCa\ntT\n>2\nAANN\nggCA\n",
        "t.tsv": "peak\tw\tx\ty\tz\nchr1:0-4\t1\t0\t2\t9\nchr2:2-8\t0\t3\t4\t9\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    sparse = files.read_matrix_market(File.at(tmp_path / "matrix.mtx"), HUMAN)
    dense = files.read_count_table(File.at(tmp_path / "t.tsv"), HUMAN)
    assert sparse.peaks.rows() == dense.peaks.rows()
    np.testing.assert_array_equal(dense.counts, counts)
    pooled, unlabelled = pool(sparse, File.at(tmp_path / "labels.csv"))
    assert (pooled.samples, pooled.counts.toarray().tolist(), unlabelled) == (["B", "T"], [[0, 3], [3, 4]], 1)
    assert gc_content(sparse.peaks, File.at(tmp_path / "g.fa"), HUMAN).tolist() == [0.5, 0.75]


def test_the_regression_equals_statsmodels(run, basic, client):
    results = run(**basic, chunk_size=1700)
    marks = results["annotation"].argmax("marks")
    same = (marks.sel(cell_types="Tcell") == marks.sel(cell_types="Muscle")).to_numpy()
    expected = sm.Logit(same, sm.add_constant(results["p"].to_numpy())).fit(disp=0)
    found = annofdr.enrich.run(folder_of(results), control="muscle", client=client).tables["specificity"]
    found = found.set_index("cell_type").loc["Tcell"]
    np.testing.assert_allclose([found.intercept, found.slope], expected.params, atol=1e-6)
    assert 0.7 < found.slope_se / expected.bse[1] < 2


def test_the_regression_rejects_one_null_in_twenty_despite_ld(world):
    rng, same = np.random.default_rng(0), world.states[:5] == world.states[5]
    starts, p = jackknife.block_starts(len(world.snps), len(world.snps)), []
    for _ in range(80):
        bins, totals = jackknife.regression_sums(two_sided(world.noise(rng)), same, starts)
        p += [jackknife.regression(bins, totals[:, cell]).p for cell in range(5)]
    assert 0.02 < np.mean(np.array(p) <= 0.05) < 0.09


def test_a_fine_mapped_run_names_the_marks_that_were_simulated(copied, browser):
    cli("finemap", copied, "--prior", "functional", "--flank-kb", 60)
    cli("enrich", copied, "--control", "Muscle")
    marks = table(copied / "enrich/marks.tsv")
    snps = table(copied / "finemap/posteriors.tsv.gz")
    assert marks.mark[0] in ("1_Promoter", "2_Enhancer")
    results = annofdr.open_results(copied)
    feature = pd.Series(results["annotation"].sel(cell_types="Tcell", marks="2_Enhancer"), results["id"].to_numpy())
    snps = snps.query("flat_posterior >= 1e-4")
    (row,) = marks.query("cell_type == 'Tcell' and mark == '2_Enhancer'").itertuples()
    assert row.enrichment == pytest.approx(np.average(feature[snps.id], weights=snps.flat_posterior) / feature.mean())
    assert (row.low > 1) == (row.p < 0.025)
    assert row.low * row.high == pytest.approx(row.enrichment**2, rel=1e-4)
    assert open_report(browser, copied / "report.html").locator("#finemap, #enrich").count() == 2


@pytest.mark.filterwarnings("ignore:v equals p")
def test_marks_take_the_fine_mapped_allele_of_a_shared_site(run, save, client):
    sites = [(chrom, pos * 10**6) for chrom in (1, 2) for pos in range(1, 5)]
    rows = "".join(f"{c} {pos} C A 0 0.01\n{c} {pos} T A 0.2 0.01\n" for c, pos in sites)
    scores = "".join(f"{c} {pos} C A 0\n{c} {pos} T A 1\n" for c, pos in sites)
    gwas, annot = save("g.tsv", f"chr pos a1 a2 beta se\n{rows}"), save("cadd.tsv", f"chr pos a1 a2 harm\n{scores}")
    out = folder_of(run(gwas=gwas, annot=annot))
    annofdr.finemap.run(out, client=client)
    assert annofdr.enrich.run(out, client=client).tables["marks"].enrichment.tolist() == [2]


def test_the_tests_do_not_depend_on_the_chunks(run, basic, client):
    found = []
    for chunk_size in (900, 2**18):
        out = folder_of(run(**basic, chunk_size=chunk_size))
        sets = annofdr.finemap.run(out, client=client).tables["sets"]
        found.append({"sets": sets} | annofdr.enrich.run(out, control="Muscle", client=client).tables)
    for name, small in found[0].items():
        pd.testing.assert_frame_equal(*(own.drop(columns="trait", errors="ignore") for own in (small, found[1][name])))


def test_the_test_of_marks_takes_the_right_allele_at_a_shared_site(run, gwas, client):
    rows = gwas.assign(effect_allele="A", other_allele="G", flag=1.0)
    z = np.random.default_rng(0).standard_normal(len(rows))
    twins = rows.assign(id=rows.id + "b", effect_allele="C", flag=0.0, beta=z * rows.se, p=two_sided(z))
    both = pd.concat([twins, rows]).sort_values(["chrom", "pos"], kind="stable")
    annot = both[["chrom", "pos", "effect_allele", "other_allele", "flag"]]
    out = folder_of(run(gwas=both, annot=annot, components=0))
    annofdr.finemap.run(out, client=client)
    (found,) = annofdr.enrich.run(out, client=client).tables["marks"].itertuples()
    assert found.posterior == pytest.approx(found.posterior_total, rel=0.01)  # the twins are null


@pytest.mark.parametrize("row", ["chr1\t{0}\t{1}\n", "chr1\t{0}\t{1}\tpeak\t0\t.\t{0}\t{1}\t0\n"])
def test_plain_bed_files_of_peaks_are_cell_types_with_marks(save, tmp_path, client, row):
    rng = np.random.default_rng(0)
    is_open = rng.random((3, 2000)) < 0.4
    for name, own in zip(("neuron_ATAC", "neuron_H3K27ac", "glia_ATAC"), is_open, strict=True):
        save(f"{name}.bed", "".join(row.format(n * 100, n * 100 + 50) for n in np.flatnonzero(own)))
    trait = save("trait.txt", "".join(f"1 {n * 100} {n * 100 + 1} 0.5\n" for n in np.flatnonzero(is_open[2])[:60]))
    result = annofdr.enrich.run(posteriors=trait, peaks=f"{tmp_path}/*.bed", out=tmp_path / "out", client=client)
    found = result.tables["deviations"]
    assert (found.cell_type[0], found.mark[0], found.n_open_peaks[0], found.fdr[0] < 0.01) == ("glia", "ATAC", 60, True)
    assert sorted(found.query("cell_type == 'neuron'").mark) == ["ATAC", "H3K27ac"]
    assert "each peak counted as 1" in str(result)


@pytest.mark.parametrize("spacing", [300_000, 100])
def test_counts_get_cheers_beside_the_deviations_and_one_locus_is_one_witness(save, tmp_path, client, spacing):
    data = made_up_peaks(np.random.default_rng(0))
    data.counts[:40, 2] *= 5
    starts = np.arange(len(data.peaks)) * 100 + np.minimum(np.arange(len(data.peaks)), 40) * (spacing - 100)
    peaks = data.peaks.to_pandas().assign(start=starts, end=starts + 50)
    counts = save("counts.tsv", peaks.join(pd.DataFrame(data.counts, columns=data.samples)))
    variants = [(start + offset, 0.3) for start in starts[:40] for offset in (0, 1)] + [(starts[90], 0.005)]
    trait = save("trait.bed", "".join(f"1\t{start}\t{start + 1}\t{mass}\n" for start, mass in variants))
    result = annofdr.enrich.run(posteriors=trait, counts=counts, out=tmp_path / "out", client=client)
    found = table(tmp_path / "out/enrich/cheers.tsv").set_index("sample").loc[data.samples]
    independent = annofdr.enrich.cheers(data.counts, np.arange(40))
    np.testing.assert_allclose(found.mean_rank, independent.mean_rank)
    if spacing == 100:
        assert found.z["c"] < 3**0.5  # the most that one uniform rank can give
    else:
        np.testing.assert_allclose(found.p, independent.p)
        assert "CHEERS, trait: c (z " in str(result)


def test_peak_files_of_two_builds_are_refused(save, tmp_path, client):
    peaks = [save(name, "chr1\t100\t200\n") for name in ("B_hg19.bed", "T_hg38.bed")]
    with pytest.raises(annofdr.InputError, match=r"different genome builds.*B_hg19.*T_hg38"):
        annofdr.enrich.run(
            posteriors=save("t.txt", "1 150 151 0.5\n"), peaks=peaks, out=tmp_path / "out", client=client
        )


def test_replicate_segmentations_are_each_compared_with_the_control(run, example, save, client):
    cells = ["Muscle", "Tcell", "Tcell"]
    files = [shutil.copy(example / f"{cell}_segments.bed.gz", save(f"{n}.bed.gz", "")) for n, cell in enumerate(cells)]
    sheet = save("sheet.tsv", pd.DataFrame({"path": files, "cell_type": cells, "kind": "segments"}))
    out = folder_of(run(gwas=example / "gwas.tsv.gz", sheet=sheet))
    first, second = annofdr.enrich.run(out, control="Muscle", client=client).tables["specificity"].slope
    assert first == second != 0


def test_marks_count_every_signal_of_a_locus(copied, client):
    sets = annofdr.finemap.run(copied, client=client).tables["sets"].dropna(subset="members")
    total = annofdr.enrich.run(copied, client=client).tables["marks"].posterior_total[0]
    assert len(sets) > sets.locus.nunique() + 1
    assert total >= sets.claimed_coverage.sum() > sets.query("signal == 1").claimed_coverage.sum() + 1
