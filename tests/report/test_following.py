"""Following loci in the report, in a real browser; the methods text; figures for a paper."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import annofdr
from annofdr.report import citations
from conftest import cli, open_report, table

DRAWN = """name => [...Bokeh.index].flatMap(view => [...view.model.references()])
    .find(model => model.data?.[name]?.length)?.data"""
LEGEND = """[...Bokeh.index].flatMap(view => [...view.model.references()])
    .find(model => model.type === "Legend" && model.visible)
    .items.filter(item => item.visible).map(item => item.label.value)"""


@pytest.fixture(scope="module")
def analysed(basic, example, client, tmp_path_factory):
    """A run with genes, and every later analysis."""
    folder, related = tmp_path_factory.mktemp("analysed"), example / "related.tsv.gz"
    starts = [(chrom, start) for chrom in range(1, 5) for start in range(10_000, 23_000_000, 150_000)]
    (folder / "genes.gtf").write_text(
        "".join(f'{c}\tx\tgene\t{s}\t{s + 30_000}\t.\t+\t.\tgene_name "GENE{c}K{s // 1000}";\n' for c, s in starts)
    )
    out = folder / "out"
    annofdr.run(**basic, trait=related, ld=example / "panel.bed", genes=folder / "genes.gtf", out=out, client=client)
    for command in (annofdr.finemap.run, annofdr.coloc, annofdr.enrich.run, annofdr.shared):
        command(out, client=client)
    annofdr.replicate(out, example / "polygenic.tsv.gz", client=client)
    return out


@pytest.fixture
def page(analysed, browser):
    opened = open_report(browser, analysed / "report.html")
    yield opened
    assert opened.trouble == []
    opened.close()


def listed(page):
    return [int(text) for text in page.locator("#loci-table tbody tr:visible td:nth-child(3)").all_inner_texts()]


def test_one_table_has_every_locus_sorts_fits_and_prints(page, analysed):
    loci = table(analysed / "loci.tsv")
    assert listed(page) == loci.sort_values("v").locus.tolist()
    page.get_by_role("button", name="p", exact=True).click()
    assert listed(page) == loci.sort_values("p").locus.tolist()
    for expected in (sorted(loci.locus), sorted(loci.locus, reverse=True)):
        page.get_by_role("button", name="position").click()
        assert listed(page) == expected
    is_cut = "side => (box => box['scroll' + side] > box['client' + side])(document.querySelector('.scroll'))"
    assert (page.evaluate(is_cut, "Width"), page.evaluate(is_cut, "Height")) == (False, True)
    page.fill("#find", "gained")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert (page.evaluate(is_cut, "Width"), page.evaluate(is_cut, "Height")) == (False, False)
    assert len(listed(page)) == len(loci)


def test_a_locus_is_found_by_gene_by_position_and_by_any_snp_of_its_sets(page, analysed):
    loci, sets = table(analysed / "loci.tsv"), table(analysed / "finemap/sets.tsv")
    is_alone = [
        ((loci.chrom == c) & ((loci.pos - pos).abs() < 7e5)).sum() == 1
        for c, pos in zip(loci.chrom, loci.pos, strict=True)
    ]
    largest = sets[sets.locus.isin(loci.locus[is_alone])].nlargest(1, "set_size").iloc[0]
    locus = loci.set_index("locus").loc[largest.locus]
    c, pos = locus.chrom, locus.pos
    places = [f"{c}:{pos}", f"chr{c}:{pos:,}", f" Chr {c} {pos + 9999} ", f"chr{c}_{pos}_A_G", f"{c}-{pos}-A-G"]
    places += [f"{c}:{pos / 1e6:.2f} Mb", f"chr{c}:{pos - 1000:,}-{pos + 1000:,}", f"{c}:{pos:,}".replace(",", ".")]
    places += [f"{c}:{pos / 1e6 - 0.1:.1f}–{pos / 1e6 + 0.1:.1f}Mb", f"{c}\t{pos}", f"{c}:{pos:,}".replace(",", " ")]
    for text in (locus.gene.lower(), largest.set.split(",")[-1], f"locus {largest.locus}", *places):
        page.fill("#find", "nothing like it")
        assert listed(page) == []
        page.fill("#find", text)
        assert listed(page) == [largest.locus], text
    assert page.locator("#locus h3").inner_text().startswith(f"Locus {largest.locus}, {locus.gene}")
    page.fill("#find", "chr2")
    assert sorted(listed(page)) == loci.locus[loci.chrom == 2].tolist()


def test_every_locus_shows_its_snps_signals_and_reasons(page, analysed, gwas, example):
    from bed_reader import open_bed

    loci, sets = table(analysed / "loci.tsv"), table(analysed / "finemap/sets.tsv").dropna(subset="set")
    results, tests = table(analysed / "results.tsv.gz"), table(analysed / "coloc/coloc.tsv")
    dosages = open_bed(example / "panel.bed").read().T
    for locus in loci.itertuples():
        page.get_by_role("button", name=locus.id, exact=True).click()
        text, points = page.locator("#locus").inner_text(), page.evaluate(DRAWN, "marker")
        assert locus.why in text
        assert all(f"{snp}\t" in text for own in sets.set[sets.locus == locus.locus] for snp in own.split(","))
        assert all(f"\t{chance:.2f}\t" in text for chance in tests.pp_h4[tests.locus == locus.locus])
        shown = (
            results[results.chrom == locus.chrom]
            .reset_index()
            .set_index("pos")
            .loc[np.rint(np.multiply(points["x"], 1e6))]
        )
        assert (shown.id.iloc[-1], len(shown) > 75) == (locus.id, True)
        np.testing.assert_allclose([points["p"], points["v"]], shown[["neg_log10_p", "neg_log10_v"]].T, atol=0.006)
        r2 = [float(values.partition("r² ")[2]) for values in points["values"]]
        np.testing.assert_allclose(r2, np.corrcoef(dosages[shown["index"]])[-1] ** 2, atol=0.006)
        assert f"{locus.gene}→" in page.evaluate(DRAWN, "middle")["text"]
    both = loci.merge(gwas, on="id", suffixes=("", "_given"))
    np.testing.assert_allclose(
        both[["beta", "se", "frequency"]], both[["beta_given", "se_given", "frequency_given"]], rtol=1e-6
    )


def test_the_sentence_names_the_state_that_the_lead_is_in_and_its_track_is_drawn(page, analysed):
    loci, results = table(analysed / "loci.tsv"), annofdr.open_results(analysed)
    named = loci.join(loci.why.str.extract(r"lies in the state (?P<mark>\w+) in (?P<cell>[A-Za-z]+)")).dropna(
        subset="mark"
    )
    assert len(named) > 3
    assert not loci.why.str.contains(r"PC\d|prior").any()
    for locus in named.itertuples():
        has_mark = results["annotation"].sel(cell_types=locus.cell, marks=locus.mark).to_numpy()
        assert has_mark[results["id"].to_numpy() == locus.id].item() == 1
        times = float(re.match(r"v is ([\d.,]+) times", locus.why)[1].replace(",", ""))
        assert times == pytest.approx(10 ** abs(locus.neg_log10_v - locus.neg_log10_p), rel=0.06)
    page.get_by_role("button", name=locus.id, exact=True).click()
    strips, shown = pd.DataFrame(page.evaluate(DRAWN, "alpha")), page.evaluate(DRAWN, "marker")["x"]
    snps = table(analysed / "results.tsv.gz")
    marked = snps.pos[(snps.chrom == locus.chrom) & (has_mark == 1)].to_numpy() / 1e6
    is_shown = (marked >= min(shown)) & (marked <= max(shown))

    def shades_the_marked_snps_alone(parts):
        holds = (parts.left.to_numpy()[:, None] <= marked) & (marked <= parts.right.to_numpy()[:, None] + 1e-6)
        return holds.any(axis=1).all() and holds.any(axis=0)[is_shown].all()

    assert any(shades_the_marked_snps_alone(parts) for _, parts in strips.groupby("y"))


def test_a_locus_whose_lead_the_panel_lacks_says_why_it_is_grey(analysed, basic, example, client, browser, tmp_path):
    lead = table(analysed / "loci.tsv").nsmallest(1, "p").iloc[0]
    for kind in ("bed", "fam"):
        shutil.copy(example / f"panel.{kind}", tmp_path)
    listed = (example / "panel.bim").read_text()
    (tmp_path / "panel.bim").write_text(re.sub(rf"{lead.id}\s0\s{lead.pos}", f"other\t0\t{lead.pos + 1}", listed))
    annofdr.run(**basic, ld=tmp_path / "panel.bed", out=(out := tmp_path / "out"), client=client)
    (drawing,) = annofdr.figures(out, "svg", locus=[lead.id]).files
    assert "no r² with this lead" in drawing.read_text()
    page = open_report(browser, out / "report.html")
    page.get_by_role("button", name=lead.id, exact=True).click()
    assert page.evaluate(LEGEND) == ["no r² with this lead from the panel"]
    other = table(out / "loci.tsv").query("chrom != @lead.chrom").iloc[0]
    page.get_by_role("button", name=other.id, exact=True).click()
    assert page.evaluate(LEGEND)[-2:] == ["r² 0.8–1", "not in the panel"]


def test_figures_are_saved_from_the_page(page):
    for control in (page.get_by_role("link", name="Save").first, page.locator("#locus .bk-tool-icon-save")):
        with page.expect_download() as saved:
            control.click()
        assert saved.value.path().read_bytes().startswith(b"\x89PNG")
    assert page.get_by_role("link", name="Save").count() == page.locator("img").count()


def test_the_methods_cover_every_analysis_and_cite_just_what_they_list(page):
    text, works = " ".join(page.locator(".method").all_inner_texts()), page.locator("#references li").all_inner_texts()
    for words in (
        "held out",
        "single effects",
        "colocalisation",
        "cell types",
        "conjunctional",
        "replicated in polygenic",
    ):
        assert words in text
    cited = [int(number) for group in re.findall(r"\[([\d, ]+)\]", text) for number in group.split(",")]
    assert list(dict.fromkeys(cited)) == list(range(1, len(works) + 1))
    assert citations.SUSIE in works
    assert citations.CHEERS not in works


def test_counts_that_are_not_the_headlines_say_so(page):
    from_p, from_v = re.search(r"(\d+) from p, (\d+) from v", page.locator(".finding").inner_text()).groups()
    check = page.locator("#check + p").inner_text()
    assert f"{from_p} from p and {from_v} from v" in check or f"The headline has {from_p} and {from_v} because" in check
    assert re.search(
        rf"Fine-mapped ({from_v} loci|\d+ loci \(the {from_v} from v)", page.locator("#finemap + p").inner_text()
    )


def test_figures_writes_all_of_the_reports_and_any_locus(analysed, page, tmp_path):
    out, loci = shutil.copytree(analysed, tmp_path / "out"), table(analysed / "loci.tsv")
    written = {file.stem for file in annofdr.figures(out, "svg").files}
    assert (
        written == {image.get_attribute("alt") for image in page.locator("img").all()} > {"posteriors", "genome_wide"}
    )
    strongest, gained = loci.nsmallest(1, "v").iloc[0], loci.query("status == 'gained'").nsmallest(1, "v").iloc[0]
    assert all(f">{own.gene}<" in (out / "figures/manhattan.svg").read_text() for own in (strongest, gained))
    cli("figures", out, "--format", "svg", "--locus", gained.id, "--locus", f"chr{strongest.chrom}:{strongest.pos:,}")
    for own in (strongest, gained):
        drawing = (out / f"figures/locus_{own.locus}.svg").read_text()
        assert all(text in drawing for text in (f"{own.gene}→", own.id, "r² 0.8–1", "credible set"))
    assert "No locus goes by 'BRCA9'" in cli("figures", out, "--locus", "BRCA9", ok=False)


@pytest.mark.filterwarnings("ignore:v equals p")
def test_an_export_says_what_it_dropped(run, gwas):
    rows = gwas.assign(id=gwas.id.where(gwas.index > 2, "my snp" + gwas.id)).drop(columns="p")
    rows.loc[5, "beta"] = 50 * rows.se[5]
    out = run(gwas=rows).encoding["folder"]
    notes = {kind: " ".join(annofdr.export(out, kind).notes) for kind in ("fuma", "ssf", "plink", "parquet")}
    assert "identifiers were left out" in notes["fuma"]
    assert "3 other identifiers became #NA" in notes["ssf"]
    assert "1 SNP had p or v below 1e-300" in notes["plink"]
    assert "3 identifiers had a space" in notes["plink"]
    assert notes["parquet"] == ""


def test_only_a_lead_that_the_trait_shows_is_called_associated_with_it(run, example):
    out = run(gwas=example / "gwas.tsv.gz", trait=example / "related.tsv.gz", threshold=1e-4).encoding["folder"]
    loci = table(out / "loci.tsv").merge(table(example / "related.tsv.gz"), on="id", suffixes=("", "_trait"))
    is_named = loci.why.str.contains("is associated with the trait")
    assert is_named.sum() > 10
    assert loci.p_trait[is_named].max() < 0.5  # it is judged once the shared samples' part is taken out
