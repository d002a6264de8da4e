"""The chain's last step: one joint regression of the loci's votes on what each SNP tags."""

from dataclasses import dataclass

import numpy as np

from annofdr.stats.cfdr import shrinkage
from annofdr.stats.cfdr.bins import Bins
from annofdr.stats.cfdr.chain import FIRST_CAUSAL_SHARE, Voters
from annofdr.stats.cfdr.training import Background, Rows, Training
from annofdr.stats.reduce.ranks import MISSING, Binning
from annofdr.stats.tagging.surroundings import N_ONE_SIDED, Surroundings

BACKGROUND_SIZE = 2**15
"""Weights vary smoothly with the features, so fewer SNPs serve than the outer bins of ranks need."""
EFFECT_SIZES = np.array([0.0, 0.5, 1.0, 2.0])
SIZE_PRIOR = np.array([0.4, 0.2, 0.3, 0.1])
"""Of the features' own scales. Real studies lie near 1."""
CHAIN_EFFECT = 0.08
"""Prior standard deviation of the share of the chain's log odds that its SNPs owe to their neighbours."""
LEAST_CHAIN_SHARE = 0.25
LARGEST_MOVE = 0.7
SETTLED = 0.02
"""Standard deviations over SNPs of one Newton step's change in log odds."""
MOST_ROUNDS = 10
_BINNING = Binning("log_odds")


@dataclass(frozen=True)
class Tagging:
    coefficients: np.ndarray
    centre: np.ndarray
    """The features' means, which also stand for what is unknown."""

    def bins(self, surroundings: Surroundings) -> np.ndarray:
        return _BINNING(surroundings.score(self.coefficients, self.centre))

    def applied(self, rows: Rows) -> np.ndarray:
        """The bins of some `centred` training rows, with this step's own in the last place."""
        score = self.coefficients.astype(np.float32) @ rows.features
        return np.vstack([rows.bins[:-1], np.where(rows.bins[-1] == MISSING, rows.bins[-1], _BINNING(score))])


@dataclass(frozen=True)
class Design:
    """The training table as the regression reads it. All folds share one."""

    training: Training
    """With centred features."""
    background: Background
    voters: Voters
    """Of regions, not loci: the loci of one region share their neighbourhood, so they are not separate evidence."""
    centre: np.ndarray

    @classmethod
    def of(cls, training: Training) -> "Design":
        """The table's features are centred in place, since they are most of a large run's memory."""
        sample = training.background.thinned(BACKGROUND_SIZE)
        centre = np.nan_to_num(sample.features) @ sample.mass / np.maximum(~np.isnan(sample.features) @ sample.mass, 1)
        for rows in (training.background, training.candidates, sample):
            for feature, mean in zip(rows.features, centre.astype(np.float32), strict=True):
                feature -= mean
                np.copyto(feature, 0, where=np.isnan(feature))
        return cls(training, sample, Voters.of(training.candidates.by_region()), centre)


@dataclass(frozen=True)
class _Side:
    """The background or the voters. The chain's log odds are a first feature, which alone differs between folds."""

    first: np.ndarray
    features: np.ndarray
    odds: np.ndarray

    @classmethod
    def of(cls, rows: Rows, weight: np.ndarray, effects: np.ndarray, is_trait: np.ndarray) -> "_Side":
        bins = Bins.of(rows.bins)
        annotations, traits = (bins.sum(effects * chosen[:, None]) for chosen in (~is_trait, is_trait))
        first = (CHAIN_EFFECT * annotations).astype(np.float32)
        return cls(first, rows.features, weight * np.exp(annotations + traits))

    def odds_given(self, coefficients: np.ndarray) -> np.ndarray:
        coefficients = coefficients.astype(np.float32)
        return np.asarray(self.odds * np.exp(coefficients[0] * self.first + coefficients[1:] @ self.features))

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """Each feature's weighted sum."""
        weights = weights.astype(np.float32)
        return np.append(self.first @ weights, self.features @ weights)

    def covariance(self, shares: np.ndarray, mean: np.ndarray) -> np.ndarray:
        some = np.s_[:: len(shares) * 4 // BACKGROUND_SIZE + 1]  # it sets the steps' length, not where they end
        centred = np.vstack([self.first[some], self.features[:, some]]) - mean[:, None]
        scaled = centred * np.sqrt(shares[some]).astype(np.float32)
        return (scaled @ scaled.T).astype(float) / max(shares[some].sum(), 1e-300)


def _shrunk(score: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The posterior mean, with any one-sided effect that would be negative held at 0."""
    free, effects = np.ones(len(score), bool), np.zeros(len(score))
    for _ in range(N_ONE_SIDED + 1):
        effects[:] = 0
        effects[free], _ = shrinkage.posterior_mean(
            score[free], information[np.ix_(free, free)], EFFECT_SIZES, SIZE_PRIOR
        )
        if (effects[-N_ONE_SIDED:] >= 0).all():
            break
        free[-N_ONE_SIDED:] &= effects[-N_ONE_SIDED:] >= 0
    return effects


def fit(
    design: Design, effects: np.ndarray, is_trait: np.ndarray, in_background: np.ndarray, in_voters: np.ndarray
) -> tuple[Tagging, float]:
    """Newton steps on the votes' likelihood, given the chain's `effects`, from the rows that a fold may learn from.

    Also gives what the annotations' earlier steps are to be multiplied by.
    """
    background = _Side.of(design.background, design.background.mass * in_background, effects, is_trait)
    voters = _Side.of(design.voters.rows, design.voters.bayes_factor * in_voters, effects, is_trait)
    coefficients = np.zeros(1 + len(background.features))
    n_causal = FIRST_CAUSAL_SHARE * background.odds.sum()
    chain_pull = None
    for _ in range(MOST_ROUNDS if in_background.any() and in_voters.any() else 0):
        odds = background.odds_given(coefficients)
        votes, cast = design.voters.vote(voters.odds_given(coefficients), odds.sum(), n_causal)
        n_causal = cast.sum()
        shares = odds / odds.sum()
        mean = background.totals(shares)
        slope = voters.totals(votes) - n_causal * mean
        # The chain was fitted to these very votes, so they ask for more of it than new ones would.
        chain_pull = slope[0] if chain_pull is None else chain_pull
        slope[0] -= chain_pull
        covariance = background.covariance(shares, mean)
        information = covariance * (cast @ cast)
        move = _shrunk(slope + information @ coefficients, information) - coefficients
        length = np.sqrt(max(move @ covariance @ move, 1e-300))
        coefficients += move * min(LARGEST_MOVE / length, 1)
        if length < SETTLED:
            break
    chain_share = max(1 + CHAIN_EFFECT * coefficients[0], LEAST_CHAIN_SHARE)
    return Tagging(coefficients[1:], design.centre), float(chain_share)
