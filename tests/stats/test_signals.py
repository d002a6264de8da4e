"""Several signals at a locus, and colocalisation: against susieR and coloc, and against simulated truth."""

import numpy as np
import pytest

from annofdr import InputError, finemap, simulate
from annofdr.stats import ld
from annofdr.stats.finemap import signals
from conftest import ROOT, table

REFERENCES = ROOT / "tests/references"


def reference(region):
    rows = table(REFERENCES / "signals.tsv.gz").query("region == @region")
    return rows.z1.to_numpy(), rows.z2.to_numpy(), np.corrcoef([[*map(int, own[:-1])] for own in rows.genotypes])


@pytest.mark.parametrize("region", range(12))
def test_without_the_allowances_the_fit_is_susiers(region):
    z, _, r = reference(region)
    expected, found = table(REFERENCES / "susier.tsv.gz").query("region == @region"), finemap.susie(z, r, joint=False)
    np.testing.assert_allclose(found.pip, expected.pip, atol=0.01)
    assert set().union(*found.sets) == set(np.flatnonzero(expected.in_set))
    # Sets that were merged would hold two signals' mass, and one that was split only a part of one's.
    assert all(0.9 < expected.pip.iloc[members].sum() < 1.5 for members in found.sets)


@pytest.mark.parametrize("region", range(12))
def test_colocalisation_is_colocs(region):
    first, second, r = reference(region)
    expected = table(REFERENCES / "coloc.tsv.gz").query("region == @region")
    by_factors = finemap.colocalise(*(finemap.log_bayes_factors(z * 0.02, 0.02) for z in (first, second)))
    np.testing.assert_allclose(by_factors.posteriors(), expected.filter(like="PP.").iloc[0], atol=1e-6)
    fits = [finemap.susie(z, r, joint=False) for z in (first, second)]
    for row in expected.query("method == 'susie'").itertuples():
        numbers = [fit.posteriors[:, int(hit)].argmax() for fit, hit in zip(fits, (row.first, row.second), strict=True)]
        pair = [fit.log_bayes_factors[n] for fit, n in zip(fits, numbers, strict=True)]
        np.testing.assert_allclose(finemap.colocalise(*pair).posteriors(), row[-5:], atol=0.02)


def loci(seed, n_loci, strongest=(7, 12), n_snps=80):
    """Each as its dosages in a population, its causal SNPs, each person's signal, and the standardised dosages."""
    rng = np.random.default_rng(seed)
    for dosages in simulate.genotypes(rng, n_loci, n_snps, 2000, 0.93):
        x, causal = ld.standardise(dosages).astype(float), rng.choice(n_snps, rng.integers(1, 4), replace=False)
        sizes = np.r_[rng.uniform(*strongest), rng.uniform(6, 8, len(causal) - 1)] * rng.choice([-1, 1], len(causal))
        yield rng, dosages, causal, sizes @ x[causal], x


def coverage_and_power(fits):
    covered = [bool(set(members) & set(causal)) for found, causal in fits for members in found.sets]
    found = sum(len(set(causal) & set().union(*own.sets)) for own, causal in fits)
    return np.mean(covered), found / sum(len(causal) for _, causal in fits)


def test_sets_cover_with_strong_signals_and_a_panel_of_200_where_the_plain_fit_does_not():
    ours, plain = [], []
    for rng, dosages, causal, signal, x in loci(1, 200, (12, 30)):
        z, r = x @ (signal + rng.standard_normal(2000)), np.corrcoef(dosages[:, :200])
        ours.append((finemap.susie(z, r, panel_size=200), causal))
        plain.append((finemap.susie(z, r, joint=False), causal))
    assert coverage_and_power(plain)[0] < 0.7
    assert np.greater(coverage_and_power(ours), [0.94, 0.5]).all()


def test_sets_cover_when_some_snps_have_part_of_the_sample():
    ours, plain = [], []
    for rng, _, causal, signal, x in loci(2, 150):
        first, second = (x @ (np.sqrt(part) * signal + rng.standard_normal(2000)) for part in (0.5, 0.5))
        n = np.where(rng.random(len(x)) < 0.3, 1, 2)
        z = np.where(n == 1, first, (first + second) / np.sqrt(2))
        ours.append((finemap.susie(z, x @ x.T, n=n), causal))
        plain.append((finemap.susie(z, x @ x.T, joint=False), causal))
    assert coverage_and_power(plain)[0] < 0.8
    assert np.greater(coverage_and_power(ours), [0.94, 0.7]).all()


def test_another_populations_panel_gives_few_wrong_sets():
    wrong = np.zeros(2)
    for rng, dosages, causal, signal, x in loci(3, 100, (10, 25)):
        z = x @ (signal + rng.standard_normal(2000))
        r = np.corrcoef(dosages[:, rng.integers(25, size=500)])  # descended from few founders
        for place, found in enumerate([finemap.susie(z, r, panel_size=500), finemap.susie(z, r, joint=False)]):
            wrong[place] += sum(not set(members) & set(causal) for members in found.sets)
    assert wrong[0] <= 6 < 100 < wrong[1]


def test_a_snp_with_the_wrong_sign_is_set_aside():
    rng, _, causal, _, x = next(loci(4, 1))
    r = x @ x.T
    z = x @ (12 * x[causal[0]] + rng.standard_normal(2000))
    z[flipped := np.argsort(np.abs(r[causal[0]]))[-3]] *= -1
    found = finemap.susie(z, r, panel_size=2000)
    assert (found.set_aside.tolist(), len(found.sets)) == ([flipped], 1)
    assert causal[0] in found.sets[0]


def test_a_large_locus_gives_what_all_its_snps_would(monkeypatch):
    for rng, _, _, signal, x in loci(5, 5, n_snps=700):
        z, r = x @ (signal + rng.standard_normal(2000)), x @ x.T
        by_candidates = finemap.susie(z, r)
        with monkeypatch.context() as patch:
            patch.setattr(signals, "FEWEST_CANDIDATES", 700)
            np.testing.assert_allclose(by_candidates.pip, finemap.susie(z, r).pip, atol=0.02)


def test_more_perfect_proxies_than_candidates_share_one_signal_evenly():
    found = finemap.susie(np.full(2000, 9.0), np.ones((2000, 2000), np.float32), panel_size=500)
    assert found.pip.sum() == pytest.approx(1)
    assert len(found.sets[0]) >= 0.95 * 2000
    np.testing.assert_allclose(found.posteriors, 1 / 2000, rtol=0.01)


def test_a_locus_past_the_limit_or_a_covariance_is_refused():
    with pytest.raises(InputError, match="the limit is 50,000"):
        finemap.susie(np.zeros(50_001), np.broadcast_to(0.0, (50_001, 50_001)))
    with pytest.raises(InputError, match="must hold correlations"):
        finemap.susie([5, 4], [[9, 3], [3, 9]])


def test_shared_samples_weaken_the_evidence_that_two_traits_pick_the_same_snp():
    factors = np.r_[20.0, np.full(99, 15.0)]
    evidence = [finemap.colocalise(factors, factors, correlation=own).log_evidence for own in (0, 1)]
    # Flattened by 1 + 1, the lead is e^2.5 times as likely as each of the others.
    for own, lead in zip(evidence, np.exp([5, 2.5]), strict=True):
        assert np.exp(own[4] - own[1] - own[2]) == pytest.approx((lead**2 + 99) / (lead + 99) ** 2)


@pytest.mark.parametrize(("twins", "lone"), [(9.0, 6.0), (6.0, 9.0)])
def test_it_is_told_whether_a_withheld_signal_is_the_strongest(monkeypatch, twins, lone):
    monkeypatch.setattr(signals, "LEAST_PURITY", 0.995)
    found = finemap.susie([twins, twins, lone], [[1, 0.99, 0], [0.99, 1, 0], [0, 0, 1]])
    assert ([own.tolist() for own in found.sets], found.n_withheld) == ([[2]], 1)
    assert found.lacks_strongest == (twins > lone)


@pytest.mark.parametrize("overlap", [0.0, 0.6])
def test_most_pairs_that_colocalise_share_their_causal_snp(overlap):
    counts, unaware = np.zeros((2, 2)), 0
    for rng, _, causal, _, x in loci(6, 400):
        is_shared = rng.random() < 0.5
        other = causal[0] if is_shared else rng.choice(np.delete(np.arange(len(x)), causal[0]))
        noise = rng.standard_normal((2, 2000))
        noise[1] = overlap * noise[0] + np.sqrt(1 - overlap**2) * noise[1]
        z = [x @ (rng.uniform(6, 10) * x[snp] + own) for snp, own in zip((causal[0], other), noise, strict=True)]
        factors = [finemap.log_bayes_factors(own * 0.02, 0.02) for own in z]
        counts[int(is_shared), int(finemap.colocalise(*factors, correlation=overlap).posteriors()[4] > 0.8)] += 1
        unaware += not is_shared and finemap.colocalise(*factors).posteriors()[4] > 0.8
    assert counts[0, 1] <= unaware
    assert counts[1, 1] / counts[:, 1].sum() >= 0.8
    assert counts[1, 1] / counts[1].sum() >= 0.9


@pytest.mark.parametrize(("linkage", "is_foreign"), [(0.9, False), (0.98, True)])
def test_a_dense_locus_gets_its_sets_from_a_fair_panel_and_none_from_a_foreign_one(linkage, is_foreign):
    rng, n_people, found = np.random.default_rng(8), 400, []
    genotypes = simulate.genotypes(rng, 12, 150, n_people + 2000, linkage)
    people = rng.choice(n_people, n_people, p=rng.dirichlet(np.full(n_people, 0.1))) if is_foreign else range(n_people)
    panel = ld.standardise(genotypes[..., people].reshape(1800, -1))
    study, r = ld.standardise(genotypes[..., n_people:].reshape(1800, -1)).reshape(12, 150, -1), panel @ panel.T
    for causal in rng.choice(np.flatnonzero(np.diag(r)), 15):
        means = np.zeros((12, 2000))
        means[causal // 150] = rng.uniform(8, 20) * study[divmod(causal, 150)]
        z = (study @ (means + rng.standard_normal(means.shape))[..., None]).ravel()
        found.append([causal in own for own in finemap.susie(z, r, panel_size=n_people).sets])
    assert found.count([] if is_foreign else [True]) >= 13
