"""What a SNP tags, and the null loci that peaks imply, against plain references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annofdr import pvalues
from annofdr.stats import clumps, null_loci
from annofdr.stats.tagging import cells, profiles
from annofdr.stats.tagging.surroundings import Surroundings

SEEDS = st.integers(0, 10**6)


@given(SEEDS)
def test_a_cells_mean_is_that_of_its_bases(seed):
    rng = np.random.default_rng(seed)
    bounds, values = np.sort(rng.integers(9 * cells.CELL, size=24)), rng.random(12).astype(np.float32)
    bases = np.zeros(9 * cells.CELL)
    for (start, end), value in zip(bounds.reshape(-1, 2), values, strict=True):
        bases[start:end] = value
    found = cells.interval_means(bounds, values, cells.MARGIN + 7)
    np.testing.assert_allclose(found[cells.MARGIN :], bases.reshape(9, -1).mean(axis=1)[:7], atol=1e-6)


def test_an_empty_cell_takes_its_value_from_rows_nearby_but_not_from_far():
    counts = np.zeros(200)
    counts[[0, 4, 150]] = 2
    found = cells.filled_means(counts * np.arange(200), counts)
    np.testing.assert_array_equal(found[[1, 3, 20, 60, 140]], [1, 3, 4, np.nan, 150])


def packed(dosages):
    codes = np.select([dosages == 0, dosages == 1, dosages == 2], [3, 2, 0], 1)
    return np.packbits(np.stack([codes & 1, codes >> 1], -1).reshape(len(codes), -1).astype(bool), 1, bitorder="little")


@given(SEEDS, st.integers(30, 200))
def test_profiles_sum_the_r2_of_dosages_by_cell(world, seed, n_people):
    rng = np.random.default_rng(seed)
    dosages = world.dosages[rng.integers(100) :][:4].reshape(160, -1)[:, rng.integers(120, size=n_people)]
    positions = np.sort(rng.integers(1, 300_000, 160))
    wanted = np.flatnonzero(rng.random(160) < rng.choice([0.2, 0.8]))
    found = profiles.Profiles.of(profiles.Carriers.of(packed(dosages), n_people), positions, wanted)

    copies = np.minimum(dosages.sum(axis=1), 2 * n_people - dosages.sum(axis=1))
    common = copies >= profiles.FEWEST_COPIES
    r2 = np.eye(160)
    r2[np.ix_(common, common)] = np.corrcoef(dosages[common]) ** 2
    offset = positions // cells.CELL - positions[:, None] // cells.CELL + profiles.REACH
    r2 *= (r2 * n_people > profiles.NOISE) & (offset >= 0) & (offset < profiles.N_OFFSETS)
    sums = np.array([np.bincount(offset[j].clip(0, 20), r2[j], profiles.N_OFFSETS) for j in wanted])
    varies = copies[wanted] > 0
    np.testing.assert_allclose(found.ld_score[varies], sums.sum(axis=1)[varies], rtol=1e-4)
    np.testing.assert_allclose(found.shape.T[varies], (255 * sums / sums.max(axis=1, keepdims=True))[varies], atol=0.51)
    np.testing.assert_allclose(found.maf[varies], (copies / 2 / n_people)[wanted][varies])


def test_a_missing_call_counts_as_the_commoner_homozygote():
    dosages = np.tile([0] * 40 + [1] * 15 + [2] * 5, (4, 1))
    dosages[2:] = 2 - dosages[2:]
    dosages[[1, 3], :10] = -1
    found = profiles.Profiles.of(profiles.Carriers.of(packed(dosages), 60), np.arange(1, 5), np.arange(4))
    np.testing.assert_allclose(found.ld_score, 4, rtol=1e-6)


@given(SEEDS, st.booleans())
def test_scoring_by_cell_equals_scoring_each_snps_features(seed, has_panel):
    rng = np.random.default_rng(seed)
    by_cell = rng.normal(size=(60, 4)).astype(np.float32)
    by_cell[rng.random(60) < 0.1, :3] = np.nan
    shapes = rng.integers(0, 3, (profiles.N_OFFSETS, 99)).astype(np.uint8) if has_panel else None
    ld_score = np.where(rng.random(99) < 0.2, np.nan, rng.exponential(9, 99))
    around = Surroundings.of(by_cell, np.sort(rng.integers(10, 50, 99)), shapes, ld_score, rng.random(99) / 2)
    coefficients, centre = rng.normal(size=(2, 6))
    features = around.features()
    expected = np.where(np.isnan(features[0]), np.nan, coefficients @ np.nan_to_num(features - centre[:, None]))
    np.testing.assert_allclose(around.score(coefficients, centre), expected, atol=1e-4)


@pytest.mark.parametrize(("n_causal", "least"), [(0, 0.85), (300, 0.6)])
def test_the_expected_null_loci_are_not_fewer_than_those_seen(world, n_causal, least):
    rng, block, counts = np.random.default_rng(0), world.snps["block"].to_numpy(), np.zeros(2)
    places = world.snps["chrom"].to_numpy() * 10**9 + world.snps["pos"].to_numpy()
    for _ in range(60):
        effects = world.effects(rng, n_causal)
        level = pvalues.from_z(world.signal(effects) + world.noise(rng))
        hits = np.flatnonzero(level >= 3)
        lead = clumps.by_distance(places[hits], clumps.strongest_first(level[hits]), 60_000)
        null = null_loci.NullLoci.of([null_loci.Peaks.of(level[hits], lead)], len(level), 3)
        seen = set(block[level >= 4]) - set(block[effects != 0])
        counts += len(seen), null.expected(np.array([4.0]))[0]
    assert least < counts[0] / counts[1] < 1.08
