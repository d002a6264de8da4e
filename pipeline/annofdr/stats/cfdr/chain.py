"""The cFDR chain: learn each SNP's prior odds of being causal, one covariate after another."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from annofdr.kernels import kernel
from annofdr.stats.cfdr import shrinkage
from annofdr.stats.cfdr.training import Background, Candidates, Training
from annofdr.stats.reduce.ranks import MISSING, N_BINS, Kind, bin_centres

EFFECT_VARIANCE = 12.0
"""Prior variance of a causal SNP's mean z, for Bayes factors."""
NEGLIGIBLE_LOG_BF = -8.0
"""Beside its locus's best SNP. Such a SNP gets almost no vote, so it is left out for speed."""
FIRST_CAUSAL_SHARE = 1e-3
"""Only a start: each step estimates it again."""
SMOOTHNESS = 5.0
"""The length, in logits of rank, over which enrichment is expected to change."""
SIGN_WIDTHS = (2.0, 5.0)
"""The trait's |z| at which agreement in sign nears its height: for few large shared effects, and for many small."""
EFFECT_SIZES = np.array([0.0, 0.1, 0.2, 0.4, 0.8, 1.6])
"""Candidate prior SDs of a covariate's log enrichment. The first says that it is useless."""
SIZE_PRIOR = np.array([0.5, 0.12, 0.12, 0.12, 0.12, 0.02])
"""Half is on no effect, so that a useless covariate costs little."""
LARGEST_MOVE = 2.0
"""In log odds. A Newton step from few votes can overshoot."""
SETTLED = 0.1
"""In log odds: a tenth of a weight hardly moves a locus across a threshold."""
MOST_PASSES = 8
COUNT_ROUNDS = 10
"""Of estimating the number of causal SNPs from the votes, and the votes from that."""


@cache
def _basis(kind: Kind) -> np.ndarray:
    """(bins, functions): a square root of the prior covariance of log enrichment between ordered bins."""
    centres = bin_centres(kind)
    covariance = np.exp(-0.5 * ((centres[:, None] - centres) / SMOOTHNESS) ** 2)
    if kind == "log_ratio":  # were all of a trait's causal SNPs ours too, the slope would be 1
        covariance = 9 * (covariance + np.outer(centres, centres))
    if kind == "signed_z":  # only the difference between the signs, which may be large and levels off early
        covariance = 9 * sum(np.outer(np.tanh(centres / width), np.tanh(centres / width)) for width in SIGN_WIDTHS) / 2
    variances, vectors = np.linalg.eigh(covariance)
    kept = variances > 1e-2
    basis = np.zeros((N_BINS, kept.sum()))
    basis[: len(centres)] = vectors[:, kept] * np.sqrt(variances[kept])
    return basis


@kernel
def _tally(bins: np.ndarray, odds: np.ndarray, totals: np.ndarray) -> None:
    # Neighbours share a bin; four rows of totals keep their additions from waiting on each other.
    for i in range(len(bins)):
        totals[i & 3, bins[i]] += odds[i]


@kernel
def _scale(bins: np.ndarray, odds: np.ndarray, factors: np.ndarray, scaled: np.ndarray) -> None:
    for i in range(len(bins)):
        scaled[i] = odds[i] * factors[bins[i]]


@kernel
def _vote(bins: np.ndarray, odds: np.ndarray, starts: np.ndarray, none: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Split each locus's one vote over its SNPs and "no causal SNP", whose odds are `none`.

    Gives the votes by bin, and adds to `pairs` the products of each locus's votes for two bins.
    """
    observed, ballot, marked = np.zeros(N_BINS), np.zeros(N_BINS), np.zeros(N_BINS + 1, np.int64)
    for locus in range(len(none)):
        total, n_marked = none[locus] + 1e-300, 0
        for i in range(starts[locus], starts[locus + 1]):
            if odds[i] > 0:
                marked[n_marked] = bins[i]
                n_marked += ballot[bins[i]] == 0
                ballot[bins[i]] += odds[i]
                total += odds[i]
        for one in range(n_marked):
            vote = ballot[marked[one]] / total
            observed[marked[one]] += vote
            for other in range(n_marked):
                pairs[marked[one], marked[other]] += vote / total * ballot[marked[other]]
        for one in range(n_marked):
            ballot[marked[one]] = 0
    return observed


@dataclass(frozen=True)
class Voters:
    """The candidates that are strong enough, beside their leads, to get a part of a vote."""

    rows: Candidates
    starts: np.ndarray
    bayes_factor: np.ndarray
    """Of each candidate, relative to its lead's."""
    no_effect: np.ndarray
    """Of each locus: 1 over its lead's Bayes factor."""

    @classmethod
    def of(cls, candidates: Candidates) -> "Voters":
        slope = 0.5 * EFFECT_VARIANCE / (1 + EFFECT_VARIANCE)
        relative = slope * (candidates.z**2 - candidates.lead_z**2)
        by_lead = np.lexsort((candidates.lead_row, candidates.fold))
        matters = by_lead[relative[by_lead] > NEGLIGIBLE_LOG_BF]
        rows = candidates.pick(matters)
        starts = rows.starts()
        no_effect = np.sqrt(1 + EFFECT_VARIANCE) * np.exp(-slope * rows.lead_z[starts[:-1]] ** 2)
        return cls(rows, starts, np.exp(relative[matters]), no_effect)

    def vote(self, odds: np.ndarray, all_odds: float, n_causal: float) -> tuple[np.ndarray, np.ndarray]:
        """Each SNP's part of a vote, and each locus's chance of having a causal SNP.

        `odds` include the Bayes factors, and `all_odds` is the sum of the prior odds of all SNPs.
        """
        by_locus = np.add.reduceat(odds, self.starts[:-1])
        for _ in range(COUNT_ROUNDS):
            totals = by_locus + self.no_effect * (all_odds / max(n_causal, 1e-6)) + 1e-300
            n_causal = (by_locus / totals).sum()
        return odds / totals.repeat(np.diff(self.starts)), by_locus / totals


@dataclass(frozen=True)
class Evidence:
    """The training table as the chain reads it. All folds share one."""

    background: Background
    """Like rows are merged."""
    voters: Voters

    @classmethod
    def of(cls, training: Training) -> "Evidence":
        bare = training.without_features()
        return cls(bare.background.merged(), Voters.of(bare.candidates))


@dataclass(frozen=True)
class Chain:
    """The state of one fold's chain. Rows that it may not learn from have odds of 0."""

    background_odds: np.ndarray
    candidate_odds: np.ndarray
    """Prior odds times Bayes factor."""
    n_causal: float
    effects: np.ndarray
    """(steps, bins): what each step adds to the log odds."""
    likelihoods: np.ndarray
    """(steps, EFFECT_SIZES): the log evidence for each size of effect."""

    @classmethod
    def start(cls, evidence: Evidence, in_background: np.ndarray, in_candidates: np.ndarray) -> "Chain":
        odds = evidence.background.mass * in_background
        n_steps = len(evidence.background.bins)
        return cls(
            odds,
            evidence.voters.bayes_factor * in_candidates,
            FIRST_CAUSAL_SHARE * odds.sum(),
            np.zeros((n_steps, N_BINS)),
            np.zeros((n_steps, len(EFFECT_SIZES))),
        )


def step(chain: Chain, evidence: Evidence, index: int, kind: Kind, prior: np.ndarray = SIZE_PRIOR) -> Chain:
    """Compare where loci vote with where the current odds expect them to, along one covariate."""
    background_bins = evidence.background.bins[index]
    candidate_bins = evidence.voters.rows.bins[index]
    totals, pairs = np.zeros((4, N_BINS)), np.zeros((N_BINS, N_BINS))
    _tally(background_bins, chain.background_odds, totals)
    expected = totals.sum(axis=0)
    if expected[:MISSING].sum() <= 0 or chain.n_causal < 1e-6:
        return chain
    none = evidence.voters.no_effect * (expected.sum() / chain.n_causal)
    observed = _vote(candidate_bins, chain.candidate_odds, evidence.voters.starts, none, pairs)
    n_causal = observed.sum()
    # SNPs that lack the covariate keep their share of the odds: neither favoured nor punished.
    observed[MISSING] = expected[MISSING] = pairs[MISSING] = pairs[:, MISSING] = 0
    if observed.sum() < 1e-6:
        return chain
    expected /= expected.sum()
    basis = np.eye(N_BINS)[:, expected + observed > 0] if kind == "levels" else _basis(kind)
    target, likelihood = _shrunk_effect(observed, expected, pairs, basis, chain.effects[index], prior)
    move = target - chain.effects[index]
    move = np.clip(move - expected @ move, -LARGEST_MOVE, LARGEST_MOVE)
    move -= np.log(expected @ np.exp(move))
    move[MISSING] = 0
    if kind != "levels":
        move[len(bin_centres(kind)) :] = 0
    effects, likelihoods = chain.effects.copy(), chain.likelihoods.copy()
    effects[index] += move
    likelihoods[index] = likelihood
    factors = np.exp(move)
    background_odds, candidate_odds = np.empty(len(background_bins)), np.empty(len(candidate_bins))
    _scale(background_bins, chain.background_odds, factors, background_odds)
    _scale(candidate_bins, chain.candidate_odds, factors, candidate_odds)
    return Chain(background_odds, candidate_odds, n_causal, effects, likelihoods)


def _shrunk_effect(
    observed: np.ndarray,
    expected: np.ndarray,
    pairs: np.ndarray,
    basis: np.ndarray,
    current: np.ndarray,
    prior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean of a covariate's log enrichment, and the evidence for each EFFECT_SIZE.

    One Newton step on the votes' likelihood, under a mixture of Gaussian-process priors.
    """
    n_votes = observed.sum()
    share = (observed / n_votes + expected) / 2  # curvature halfway to the target, so no overshoot
    centred = basis - share @ basis
    weighted = centred.T * share
    spread = weighted @ centred
    # A vote smeared over many bins says less than one that picks a bin. The variance between loci
    # measures how much less; one imagined sharp vote steadies it when loci are few.
    between = np.vdot(pairs @ centred, centred)
    sharpness = min((max(between, 0) / max(np.trace(spread), 1e-12) + 1) / (n_votes + 1), 1)
    information = sharpness * n_votes
    score = (observed - n_votes * expected) @ basis + information * weighted @ current
    effect, likelihood = shrinkage.posterior_mean(score, information * spread, EFFECT_SIZES, prior)
    return basis @ effect, likelihood


def _learned_prior(likelihoods: np.ndarray) -> np.ndarray:
    """How large effects tend to be in this study, so that useless covariates shrink together."""
    relative = np.exp(likelihoods - likelihoods.max(axis=1, keepdims=True))
    prior = SIZE_PRIOR
    for _ in range(20):
        posterior = relative * prior
        prior = (posterior.T @ (1 / posterior.sum(axis=1)) + 2 * SIZE_PRIOR) / (len(relative) + 2)
    return prior


def settle(chain: Chain, evidence: Evidence, kinds: list[Kind], steps: np.ndarray) -> Chain:
    """Revisit each of `steps` in the light of the others, then those that still move."""
    prior, moving = _learned_prior(chain.likelihoods[steps]), steps
    for _ in range(MOST_PASSES - 1):
        before = chain.effects
        for index in moving:
            chain = step(chain, evidence, index, kinds[index], prior)
        moving = np.flatnonzero(np.abs(chain.effects - before).max(axis=1) > SETTLED)
    return chain
