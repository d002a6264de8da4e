"""Summary statistics as tools write them and as people save them."""

import csv
import gzip
import io
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annofdr.errors import InputError
from annofdr.io.files import File
from annofdr.io.matching import match_variants
from annofdr.io.text import blocks, lines
from annofdr.io.text.layout import Layout
from annofdr.io.text.numbers import Mark
from conftest import cli, read_gwas, two_sided


def read(path, **overrides):
    return read_gwas(path, **overrides)[1:]


@pytest.fixture
def parse(save):
    return lambda text, **overrides: read(save("gwas.txt", text), **overrides)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


CLEAN = "chr\tpos\tsnp\ta1\ta2\tp\n1\t100000000\trs1\tA\tG\t0.5\nX\t2000\trs2\tAT\tA\t1.5e-9\n"
SAVED = {
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "spaces": CLEAN.replace("\t", " "),
    "aligned": "".join(f"  {line}  \n" for line in CLEAN.replace("\t", "    ").splitlines()),
    "tabs in the header only": CLEAN.replace("\t", " ").replace(" ", "\t", 5),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Results of the GWAS, p for each SNP\n\n## made by a tool\n" + CLEAN,
    "a comment that names columns": "# Columns: chr, pos, snp, a1, a2, p, beta, se, n, maf\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n\t\t\t\t\t\n"),
    "upper case": CLEAN.replace("chr\tpos\tsnp", "#CHROM\tPOS\tSNP"),
    "quoted": "".join('"' + line.replace("\t", '", "') + '"\n' for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", "\t\n"),
    "no last newline": CLEAN.rstrip(),
    "row names": CLEAN.replace("\n1\t", "\n1\t1\t").replace("\nX", "\n2\tX"),
    "spellings": CLEAN.replace("\n1\t100000000", "\nchr01\t1e+08").replace("X\t2000", "23\t2,000").replace("AT", "at"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"study/gwas.txt": CLEAN, "__MACOSX/study/._gwas.txt": "x", "README.txt": "notes"}),
    "gzip in a zip": zipped(**{"gwas.txt.gz": gzip.compress(CLEAN.encode())}),
    "pandas' index": "".join(f"{n or ''}\t{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "pandas' index, by spaces": "".join(
        f"{n or ''} {' '.join(row.split())}\n" for n, row in enumerate(CLEAN.splitlines())
    ),
    "an unnamed last column": CLEAN.replace("\tp\n", "\tp\t\n").replace("5\n", "5\tx\n").replace("9\n", "9\t\n"),
    "empty cells between single spaces": CLEAN.replace("\t", " ").replace(" snp", " note snp").replace(" rs", "  rs"),
    "points between thousands": CLEAN.replace(".", ",").replace("100000000", "100.000.000").replace("2000", "2.000"),
    "spaces between thousands": CLEAN.replace("100000000", "100\N{NO-BREAK SPACE}000 000"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(parse, how):
    kept, skipped = parse(SAVED[how])
    assert skipped.is_empty()
    assert kept.select("chrom", "pos", "id", "effect_allele", "other_allele").rows() == [
        (1, 10**8, "rs1", "A", "G"),
        (23, 2000, "rs2", "AT", "A"),
    ]
    np.testing.assert_allclose(kept["neg_log10_p"], -np.log10([0.5, 1.5e-9]))


@pytest.mark.parametrize(
    ("columns", "values", "expected"),
    [
        ("p", "1e-400", 400),
        ("p", "2.5E-1000", 1000 - np.log10(2.5)),
        ("p", "1", 0),
        ("p beta se", "0 0.5 0.01", 544.6653),
        ("p mlogp", "0 777", 777),
        ("neg_log_10_p_value", "412.5", 412.5),
        ("LOG10P", "-3", 3),
        ("z", "-1.959964", 1.30103),
        ("beta se", "0.1959964 0.1", 1.30103),
        ("OR SE", f"{np.exp(0.1959964)} 0.1", 1.30103),
        ("p beta se", "<1e-300 0.5 0.01", 544.6653),
        ("p beta se", "1.0D-09 0.6 0.1", 9),
        ("p mlogp", "4.94e-324 1500", 1500),
        ("OR L95 U95", "2 1 4", 1.30103),
        ("chisq", "3.841459", 1.30103),
    ],
)
def test_every_way_to_give_p(parse, columns, values, expected):
    kept, _ = parse(f"chr pos {columns}\n1 5 {values}\n")
    assert kept["neg_log10_p"].item() == pytest.approx(expected, abs=1e-4)


def test_p_of_0_is_kept_if_it_underflowed_and_skipped_if_it_was_rounded(parse):
    assert parse("chr pos p\n1 5 0\n1 6 3.1e-200\n")[0]["neg_log10_p"][0] > 323
    kept, skipped = parse("chr pos p\n1 5 0.0000\n1 6 1.5e-19\n")
    assert (len(kept), skipped["reason"].item()[:17]) == (1, "p is rounded to 0")


def test_each_bad_row_is_listed_with_its_line_and_reason(parse):
    rows = {
        "1 1 1.2": "outside", "1 2 -0.1": "outside", "1 3 NA": "missing", "1 4 .": "missing", "1 5 nan": "missing",
        "1 6 0.5x": "not a number", "GL000192.1 7 0.1": "not on chromosomes", "1 8.5 0.1": "whole number",
        "1 NA 0.1": "no position", "1 0 0.1": "position is 0", "1 9": "fewer fields", "1 10 0.1 extra": "more or",
        "1 1.12E+07 0.1": "rounded", "1 1.12346e+07 0.1": "rounded", "chr pos p": "header again", "1 12 -9": "missing",
    }  # fmt: skip
    kept, skipped = parse("chr pos p\n1 11 0.1\n" + "\n".join(rows) + "\n")
    assert kept["pos"].to_list() == [11]
    assert skipped["line"].to_list() == list(range(3, 3 + len(rows)))
    assert skipped["row"].to_list() == list(rows)
    assert [pair for pair in zip(rows.values(), skipped["reason"], strict=True) if pair[0] not in pair[1]] == []


def test_chromosome_codes_and_places_from_identifiers(parse):
    kept, _ = parse("id p\nchr2:300:A:G 0.1\nY_40_A_T 0.1\n25:100 0.1\n25:2000000 0.1\nchrM:7 0.1\n")
    assert kept.select("chrom", "pos").rows() == [(2, 300), (24, 40), (25, 100), (23, 2_000_000), (25, 7)]


def test_a_row_that_begins_with_a_hash_is_still_a_row(parse):
    assert parse("id chr pos p\n#NAME? 1 5 0.1\n# a comment\n")[0]["id"].to_list() == ["#NAME?"]


def test_an_override_beats_the_usual_names(parse):
    kept, _ = parse("chr where p score\n1 5 0.5 8\n", pos="WHERE", neg_log10_p="score")
    assert kept.select("pos", "neg_log10_p").row(0) == (5, 8)


def test_daner_and_old_harmonised_files_and_parquet(parse, tmp_path):
    kept, _ = parse("CHR SNP BP A1 A2 FRQ_A_10 FRQ_U_20 INFO OR SE P\n1 rs1 5 T C 0.3 0.2 1 0.5 0.1 0.01\n")
    assert kept.select("frequency", "beta", "sign").row(0) == pytest.approx((0.2, np.log(0.5), -1))
    header = "hm_chrom hm_pos hm_effect_allele hm_beta hm_code chromosome base_pair_location effect_allele beta p_value"
    kept, _ = parse(f"{header}\n1 50 G -0.2 11 1 5 A 0.2 0.01\n")
    assert kept.select("pos", "effect_allele", "beta").row(0) == (50, "G", pytest.approx(-0.2))
    pl.DataFrame({"CHR": [1, 2], "BP": [5, 6], "P": [0.1, None]}).write_parquet(tmp_path / "a.parquet")
    assert [len(part) for part in read(tmp_path / "a.parquet")] == [1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"u v w\n1 2 3\n", "no header with known column names"),
        (b"chr pos\n1 2\n", "no p-value column"),
        (b"chr pos p P\n1 2 .1 .2\n", "several columns that could be p"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("rs2", "rsé").encode("latin-1"), r"line 3 \(byte 0xE9\) is not UTF-8"),
        (zipped(**{"[Content_Types].xml": "", "xl/workbook.xml": ""}), "Excel .xlsx"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "spreadsheet workbook"),
        (zipped(a=CLEAN, b=CLEAN), "zip archive of 2 files"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], "truncated"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(parse, content, message):
    with pytest.raises(InputError, match=rf"gwas\.txt.*{message}"):
        parse(content)


@given(st.lists(st.lists(st.text('ab1,;" é', max_size=4).map(str.strip), min_size=1, max_size=4), max_size=12))
def test_the_scanner_agrees_with_pythons_csv_module(tmp_path_factory, rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    (path := tmp_path_factory.mktemp("csv") / "t.csv").write_bytes(text.getvalue().encode())
    layout = Layout(File.at(path), ",", ("a", "b", "c"), (Mark.POINT,) * 3)
    parts = list(blocks.read_blocks(layout, {name: (n, blocks.Field.TEXT) for n, name in enumerate(layout.names)}))
    found = [row for block in parts for row in block.rows().fill_null("").rows()]
    assert found == [(n, *r[:3]) for n, r in enumerate(rows, 1) if len(r) >= 3 and any(r) and not any(r[3:])]
    assert len(found) + sum(len(block.ragged()) for block in parts) == sum(map(any, rows))


def test_line_numbers_run_on_across_blocks(parse, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)
    kept, skipped = parse("chr pos p\n" + "".join(f"1 {n} {'x' if n % 7 == 0 else 0.5}\n" for n in range(2, 100)))
    assert kept["line"].to_list() == kept["pos"].to_list()
    assert skipped["line"].to_list() == list(range(7, 100, 7))


def variants(*alleles, frequency=0.5):
    pairs = [pair.split("/") for pair in alleles]
    return pl.DataFrame(
        {
            "chrom": 1,
            "pos": range(len(pairs)),
            "effect_allele": [a or None for a, _ in pairs],
            "other_allele": [b or None for _, b in pairs],
        }
    ).with_columns(frequency=pl.lit(frequency))


def orientations(ours, theirs, column="orientation"):
    return dict(match_variants(ours, theirs).select("row", column).iter_rows())


def test_indels_written_as_i_and_d_match_their_sequences():
    ours = variants("AT/A", "A/AT", "ACC/AC", "T/-", "I/D", "A/G", "AT/A", "AT/A")
    theirs = variants("I/D", "I/D", "D/I", "I/D", "C/CGG", "I/D", "I/R", "R/D")
    assert orientations(ours, theirs) == {0: 1, 1: -1, 2: -1, 3: 1, 4: -1, 6: 1, 7: 1}


def test_alleles_are_aligned():
    ours = variants("A/G", "A/G", "A/T", "A/T", "AT/A", "A/G", "A/G", "A/G", "A/G")
    theirs = variants("A/G", "G/A", "A/T", "T/A", "A/AT", "A/C", "G/", "/", "C/")
    assert orientations(ours, theirs) == {0: 1, 1: -1, 2: 1, 3: -1, 4: -1, 6: -1, 7: 0}


def test_with_strand_flips_only_frequencies_settle_a_t_snps():
    ours, theirs = ("A/G", "A/G", "A/T"), ("T/C", "C/T", "A/T")
    assert orientations(variants(*ours), variants(*theirs), "cautious_orientation") == {0: 1, 1: -1, 2: 0}
    assert (
        orientations(variants(*ours, frequency=0.1), variants(*theirs, frequency=0.85), "cautious_orientation")[2] == -1
    )


def test_an_insertion_does_not_borrow_the_deletion_at_its_site():
    assert orientations(variants("AT/A", "A/AT").with_columns(pos=0), variants("AT/A")) == {0: 1}


def test_a_multi_allelic_site_matches_allele_by_allele():
    ours, theirs = (variants(*pairs).with_columns(pos=5) for pairs in (("G/A", "T/A"), ("T/A", "C/A", "A/G")))
    assert match_variants(ours, theirs).sort("row").select("their_row", "orientation").rows() == [(2, -1), (0, 1)]


# file: its p column and its effect allele column
REAL = {
    "bolt_imputed.stats": ("P_BOLT_LMM", "ALLELE1"),
    "finngen_R9_AB1_ACTINOMYCOSIS.gz": ("pval", "alt"),
    "gwas_ssf_GCST90293086.h.tsv.gz": ("p_value", "effect_allele"),
    "metal_samplesize_trackpositions.TBL": ("P-value", "Allele1"),
    "plink19.assoc.logistic": ("P", "A1"),
    "plink19_ci.assoc": ("P", "A1"),
    "plink2.CC.glm.logistic.hybrid": ("P", "A1"),
    "saige_marker_plink.txt": ("p.value", "Allele2"),
    "t1d_chiou2021_28k_hg38.tsv.gz": ("P", "EffectAllele"),
    "test_bin_out_firth_Y1.regenie": ("LOG10P", "ALLELE1"),
    "ukb_height.fastGWA.gz": ("P", "A1"),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files_read_as_pandas_reads_them(shared, name):
    path, (p_name, allele) = shared / "data/formats" / name, REAL[name]
    rows = pd.read_csv(path, sep="\t" if "finngen" in name or "ssf" in name else r"\s+", dtype=str)
    kept, skipped = read(path)
    assert len(kept) + len(skipped) == len(rows)
    rows = rows[rows.get("TEST", pd.Series("ADD", rows.index)) == "ADD"].dropna(subset=p_name)
    expected = [float(text if p_name == "LOG10P" else -Decimal(text).log10()) for text in rows[p_name]]
    np.testing.assert_allclose(kept["neg_log10_p"], expected)
    assert kept["effect_allele"].to_list() == rows[allele].astype(str).str.upper().to_list()
    assert "other_allele" not in kept or not (kept["effect_allele"] == kept["other_allele"]).any()


def test_gwas_vcf_and_files_without_positions(shared):
    folder = shared / "data/formats"
    kept, _ = read(folder / "gwasvcf_IEU-a-2.vcf.gz")
    assert kept.select("pos", "effect_allele", "beta", "neg_log10_p").row(0) == (
        721290,
        "C",
        pytest.approx(-0.0067),
        0.193006,
    )
    np.testing.assert_allclose(10 ** -kept["neg_log10_p"], two_sided(kept["beta"] / kept["se"]), atol=0.03)
    assert "GRCh37" in cli("inspect", folder / "gwasvcf_IEU-a-2.vcf.gz")
    assert "--ld panel" in cli("inspect", folder / "metal_stderr.TBL")


def test_a_cell_that_is_no_number_is_counted_and_one_marked_as_missing_is_not(save):
    rows = ["0.1\t0.3", "0.l\t0.3", "NA\t.", "0.1\tlow", "0.1\tlow"]
    text = "chr\tpos\tp\tbeta\teaf\n" + "".join(f"1\t{n + 1}\t0.5\t{row}\n" for n, row in enumerate(rows))
    printed = cli("inspect", save("gwas.txt", text))
    assert "5 usable, 0 skipped" in printed
    assert "1: the column beta holds text that is no number" in printed
    assert "2: the column eaf holds text that is no number" in printed
