"""A table's columns are checked against each other."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from scipy import stats

from annofdr.errors import InputError
from annofdr.io.text import lines
from conftest import read_gwas, two_sided
from studies import assert_read_rightly, study, written

ROWS = study()
PLACE = "chr=chrom pos=pos "


@pytest.fixture
def read(save):
    return lambda columns, rows=ROWS, **roles: read_gwas(save("gwas.tsv", written(rows, PLACE + columns)), **roles)


@pytest.mark.parametrize(
    ("columns", "told", "values"),
    [
        ("beta=beta se=se logp=np.log(p)", "logp .* natural logarithm", "beta se"),
        ("z=z LOG10P=-np.log(p)", "LOG10P .* natural logarithm", "sign"),
        ("beta=beta se=se p=level", "column p .* -log10 p", "beta se"),
        ("z=z p=-level", "column p .* log10 p", "sign"),
        ("z=z mlogp=p", "mlogp .* plain p", "sign"),
        ("beta=beta se=se**2 p=p", "se .* a variance", "beta se"),
        ("beta=beta se=se**2 z=z", "se .* a variance", "beta se"),
        ("beta=ratio se=se p=p", "beta .* an odds ratio", "beta se sign"),
        ("effect=ratio p=p", "effect .* an odds ratio", "beta sign"),
        ("OR=beta se=se p=p", "OR .* a log odds ratio", "beta sign"),
        ("OR=ratio se=se*ratio L95=low U95=high p=p", "of the odds ratio itself", "beta se"),
        ("beta=beta se=se stat=score", "stat .* score statistic", "beta se"),
        ("beta=beta se=se chisq=np.roll(z,7)**2*9", "chisq .* not used", "beta se"),
        ("beta=beta se=se P_whatever=p", "P_whatever .* plain p", "beta"),
        ("z=z p=p/2*(z>0)+(1-p/2)*(z<=0)", "one-sided", "sign"),
    ],
)
def test_where_the_file_shows_the_right_reading_it_is_used_and_told(read, columns, told, values):
    reading, kept, _ = read(columns)
    assert_read_rightly(kept, ROWS, *values.split())
    assert re.search(told, " ".join(reading.notes))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("p=level", r"outside \[0, 1\]"),
        ("logp=np.log(p)", "natural logarithm"),
        ("mlogp=p", "plain p-values"),
        ("P_first=p P_second=p", "not evident which column"),
    ],
)
def test_otherwise_it_stops_with_advice_that_works(read, columns, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(columns)
    role, name = shlex.split(re.search(r"--column ('.*?')", str(refusal.value))[1])[0].split("=")
    assert_read_rightly(read(columns, **{role: name})[1], ROWS)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("beta=beta se=se p=np.roll(p,9)", "contradict each other.*unrelated"),
        ("beta=beta se=se*3 p=p", "contradict each other.*0.333 times"),
        ("beta=beta se=se z=-z p=p", "opposite signs"),
        ("beta=beta se=se**2", "implausible.*variance"),
        ("beta=beta se=se**2 stat=score", "implausible"),
        ("z=score", "implausible.*score statistic"),
        ("chisq=z**2*30+9", "implausible.*something else"),
    ],
)
def test_columns_that_no_reading_reconciles_are_refused(read, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(columns)


@pytest.mark.parametrize(
    "p",
    [
        two_sided(ROWS.z / np.sqrt(1.6)),
        two_sided(ROWS.z * np.where(np.abs(ROWS.z) > 2, 0.8 + 0.2 * ROWS.frequency, 1)),
        two_sided(ROWS.z * np.random.default_rng(0).normal(1, 0.08, len(ROWS))),
        2 * stats.t.sf(np.abs(ROWS.z), 12),
    ],
    ids=["genomic control", "saddlepoint", "Firth", "t-test"],
)
def test_a_p_that_differs_for_a_good_reason_stands(read, p):
    reading, kept, _ = read("beta=beta se=se P=p", ROWS.assign(p=p))
    assert_read_rightly(kept, ROWS.assign(level=-np.log10(p)), "beta", "se")
    assert (reading.notes, reading.source) == ((), "the column P")


def test_effects_rounded_to_two_decimals_are_no_contradiction(read):
    rows = ROWS.assign(se=0.02 * ROWS.se / ROWS.se.median())
    reading, kept, _ = read("beta=(z*se).round(2) se=se.round(2) p=p", rows)
    assert_read_rightly(kept, ROWS)
    assert reading.notes == ()


def test_p_of_1_at_a_huge_z_is_recovered_and_a_failed_test_is_no_locus(read):
    rows = ROWS.copy()
    rows.loc[5, ["beta", "p", "level"]] = 40 * rows.se[5], 1, 349.136
    rows.loc[9, ["beta", "se", "p"]] = np.nan, np.nan, 0
    _, kept, skipped = read("beta=beta se=se p=p", rows)
    assert_read_rightly(kept, rows.drop(9))
    assert skipped["line"].to_list() == [11]
    assert "test failed" in skipped["reason"].item()


@pytest.mark.parametrize(
    ("columns", "order", "is_refused"),
    [
        ("beta=beta se=se**2", "p", True),
        ("logp=-np.log(p)", "p", True),
        ("logp=level", "p", False),
        ("beta=ratio p=p", "ratio", False),
        ("z=z", "z", False),
    ],
)
def test_a_file_sorted_by_a_statistic_is_judged_by_all_of_it(read, columns, order, is_refused):
    rows = study(5, 50_000).sort_values(order, ascending=order == "p")
    if is_refused:
        with pytest.raises(InputError, match=r"implausible|natural logarithm"):
            read(columns, rows)
    else:
        assert_read_rightly(read(columns, rows)[1], rows, *["sign"] * (order != "p"))


def test_a_p_that_begins_far_down_the_file_is_the_p(read):
    rows = study(6, 20_000).eval("p = p ** 0.9")
    _, kept, skipped = read("beta=beta se=se P=p.mask(p.index<15000)", rows)
    assert_read_rightly(kept, rows.assign(level=-np.log10(rows.p))[15_000:])
    assert len(skipped) == 15_000


def test_a_count_that_may_be_in_thousands_is_refused(save):
    with pytest.raises(InputError, match=r"column n: the mark in 20\.000"):
        read_gwas(save("gwas.csv", "chr;pos;beta;se;p;n\n1;216;0,1;0,05;4.55e-02;20.000\n"))


def test_a_file_whose_later_rows_are_of_another_kind_is_refused(save, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 2**16)
    first, second = study(1, 9000), study(2, 3000)
    joined = pd.concat([first, second.assign(se=second.se**2)], ignore_index=True)
    with pytest.raises(InputError, match="further on"):
        read_gwas(save("gwas.tsv", written(joined, PLACE + "beta=beta se=se p=p")))


@pytest.mark.parametrize(
    ("text", "n"),
    [
        ("chr\tpos\tp\tn\n1\t5\t0.25\t3,757\n", 3757),
        ("chr;pos;p;n\n1;5;0,25;3.757\n", 3757),
        ('chr,pos,p,n\n1,5,0.25,"13,757"\n', 13757),
        ("chr;pos;p;n\n1;5;0,25;3757,5\n", 3757.5),
    ],
)
def test_a_count_with_a_thousands_mark_is_not_a_fraction(save, text, n):
    assert read_gwas(save("gwas.txt", text))[1].select("n", "neg_log10_p").row(0) == pytest.approx((n, np.log10(4)))


# Each is a heading and what the column holds. Many do not hold what their headings say.
P_COLUMNS = ["", "P=p", "pval=p", "p=level", "P=-level", "LOG10P=level", "mlogp=level", "logp=np.log(p)", "LP=p"]
EFFECTS = ["", "BETA=beta", "Effect=ratio", "OR=ratio", "OR=beta", "b=beta"]
ERRORS = ["", "SE=se", "StdErr=se**2", "varbeta=se**2", "L95=low U95=high"]
STATISTICS = ["", "Z=z", "STAT=score", "CHISQ=z**2", "chisq=np.roll(z,3)**2*20+5", "HetPVal=np.roll(p,5)"]
PLACES = ["CHR=chrom BP=pos A1=ea A2=oa", "#CHROM='chr'+chrom.astype(str) POS=pos ALT=ea REF=oa", "variant=variant"]
LAYOUTS = {
    "clean": lambda text, _: text,
    "title": lambda text, _: "A study of p, by chr\n\n" + text,
    "windows": lambda text, _: "\ufeff" + text.replace("\n", "\r\n"),
    "index": lambda text, mark: "".join(f"{n or ''}{mark}{line}\n" for n, line in enumerate(text.splitlines())),
    "trailing": lambda text, mark: text.replace("\n", f"{mark}\n"),
    "empty rows": lambda text, _: text.replace("\n", "\n\n"),
    "lower case": lambda text, _: text.lower(),
    "decimal commas": lambda text, mark: text if mark == "," else text.replace(".", ","),
}


@settings(max_examples=300)
@given(
    st.integers(0, 10**6),
    st.tuples(*map(st.sampled_from, (PLACES, P_COLUMNS, EFFECTS, ERRORS, STATISTICS))),
    st.sampled_from("\t,; "),
    st.sampled_from(list(LAYOUTS)),
    st.randoms(use_true_random=False),
)
def test_a_study_in_any_dialect_and_layout_is_read_rightly_or_refused(
    tmp_path_factory, seed, parts, separator, layout, random
):
    rows, columns = study(seed, 400), " ".join(parts).split()
    random.shuffle(columns)
    path = tmp_path_factory.mktemp("dialect") / "gwas.txt"
    path.write_text(LAYOUTS[layout](written(rows, " ".join(columns), separator), separator), newline="")
    try:
        _, kept, skipped = read_gwas(path)
    except InputError:
        event("refused")
        is_plain = parts[1] in ("P=p", "pval=p", "LOG10P=level") and parts[2] != "OR=beta" and "STAT" not in parts[4]
        assert not is_plain, "a sound file was refused"
        return
    assert skipped.is_empty()
    assert parts[2] not in ("BETA=beta", "b=beta", "OR=ratio") or {"sign", "beta"} <= set(kept.columns)
    assert_read_rightly(kept, rows, "effect_allele", "other_allele", *{"sign", "beta"} & set(kept.columns))
    if "se" in kept and "beta" in kept:
        assert_read_rightly(kept, rows, "se")
