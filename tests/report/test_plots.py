"""Each plot shows the numbers that the run's own tables hold."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import annofdr
from annofdr import plot
from conftest import table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("compared")


@pytest.fixture(scope="module")
def results(basic, client, folder):
    return annofdr.run(**basic, compare_scaling=True, out=folder, client=client)


@pytest.fixture(scope="module")
def snps(results, folder):
    return table(folder / "results.tsv.gz")


@pytest.fixture(scope="module")
def loci(results, folder):
    return table(folder / "loci.tsv")


@pytest.fixture
def draw(results):
    return lambda function, **options: function(results, Figure().add_subplot(), **options)


def line(ax, label):
    (found,) = (own for own in ax.lines if own.get_label().startswith(label))
    return np.asarray(found.get_xydata())


def image(ax):
    return ax.images[0].get_array().filled(np.nan)


@pytest.mark.parametrize("name", plot.__all__)
def test_each_plot_draws_on_the_ax_that_it_is_given_and_saves(results, name):
    ax = Figure().add_subplot()
    assert getattr(plot, name)(results, ax) is ax
    for kind, magic in (("pdf", b"%PDF"), ("svg", b"<?xml")):
        ax.figure.savefig(saved := io.BytesIO(), format=kind)
        assert saved.getvalue().startswith(magic)


@pytest.mark.parametrize("which", "pv")
def test_the_manhattan_plot_marks_each_gained_locus_at_its_height(draw, loci, which):
    ax, gained = draw(plot.manhattan, which=which), loci[loci.status == "gained"]
    assert len(gained)
    np.testing.assert_allclose(line(ax, f"gained ({len(gained)})")[:, 1], gained[f"neg_log10_{which}"], rtol=1e-5)
    (threshold,) = (own for own in ax.lines if own.get_linestyle() == "--")
    assert threshold.get_ydata()[0] == pytest.approx(-np.log10(5e-8))


def test_a_region_shows_every_snp_within_its_flanks(draw, snps, loci):
    lead = loci.iloc[2]
    near = snps[(snps.chrom == lead.chrom) & ((snps.pos - lead.pos).abs() <= 100_000)]
    ax = draw(plot.region, locus=3, flank=100_000)
    for name in "pv":
        np.testing.assert_allclose(line(ax, name), np.c_[near.pos / 1e6, near[f"neg_log10_{name}"]], atol=1e-6)


def test_each_point_of_v_against_p_is_a_snp(draw, snps):
    points = np.vstack([own.get_xydata() for own in draw(plot.v_against_p).lines if own.get_marker() == "o"])
    pairs = snps[["neg_log10_p", "neg_log10_v"]].to_numpy()
    assert len(points) > 500
    assert max(np.abs(pairs - point).max(axis=1).min() for point in points) < 1e-5


def test_the_qq_plot_gives_each_state_its_own_quantiles(draw, results, snps):
    cell_type = str(results["segmentations"].values[0])
    marks = results["feature_mark"].values[results["feature_cell_type"].values == cell_type]
    commonest = np.bincount(results["state"].values[0].clip(0)).argmax()
    expected, observed = line(draw(plot.qq, covariate=f"{cell_type} states"), marks[commonest]).T
    levels = snps.neg_log10_p[results["state"].values[0] == commonest]
    at = np.array([0.5, 1, 1.5])
    np.testing.assert_allclose(np.interp(at, expected, observed), np.quantile(levels, 1 - 10**-at), rtol=0.06)


def test_the_l_curve_passes_through_the_p_that_a_snp_of_median_weight_needs(draw, snps):
    needed, rank = line(draw(plot.l_curves, levels=(1e-5,)), "v = 1e-5").T
    free = snps[snps.neg_log10_p.between(1, 2)]
    assert np.interp(0, rank, needed) == pytest.approx(5 - (free.neg_log10_v - free.neg_log10_p).median(), abs=0.03)


def test_the_plots_of_components_show_their_variance_and_loadings(draw, results):
    shares = results["explained_variance_ratio"].values
    np.testing.assert_allclose(draw(plot.scree).lines[0].get_ydata(), 100 * shares)
    ax = draw(plot.loadings, component=2)
    cell_types, marks = ([own.get_text() for own in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    rows, columns = results["feature_cell_type"].values, results["feature_mark"].values
    shown = image(ax)[list(map(cell_types.index, rows)), list(map(marks.index, columns))]
    np.testing.assert_allclose(shown, results["loadings"].values[1])
    np.testing.assert_allclose(draw(plot.loading_structure).patches[-1].get_data().values, 100)
    cosine = results["loadings"].values[0] @ results["other_loadings"].values[1]
    assert image(draw(plot.scaling_comparison))[0, 1] == pytest.approx(abs(cosine))


def test_the_plots_of_steps_show_what_was_learned_in_log2(draw, results):
    is_filled = results["step_count"].values[0, :29] > 0
    effect = results["step_effect"].values[:, 0, :29].mean(axis=0)[is_filled] / np.log(2)
    np.testing.assert_allclose(line(draw(plot.enrichment, covariate="PC1"), "enrichment")[:, 1], effect)
    np.testing.assert_allclose(image(draw(plot.enrichment_map))[0, is_filled], effect)
    np.testing.assert_allclose(
        2 ** image(draw(plot.inflation_map))[0], results["step_inflation"].values[0, :29], rtol=1e-6
    )


def test_the_counts_of_loci_run_from_those_of_p_to_those_of_v(draw, loci, folder):
    by_p, by_v = (loci.status != "gained").sum(), (loci.status != "lost").sum()
    assert list(draw(plot.discoveries).lines[0].get_ydata()[[0, -1]]) == [by_p, by_v]
    assert [bar.get_height() for bar in draw(plot.control).patches][:2] == [by_p, by_v]


def test_a_locus_in_the_place_of_the_ax_is_refused(results):
    with pytest.raises(annofdr.InputError, match="second argument is a Matplotlib Axes, not 'PTPN22'"):
        plot.region(results, "PTPN22")
