"""The Dirichlet-reweighted prior. It looks at the data twice, so it is overconfident: for research only."""

from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import betaln, expit, gammainccinv, gammaincinv, gammaln, log_expit, logsumexp, softmax

from annofdr.errors import InputError
from annofdr.stats.finemap.wakefield import log_bayes_factors

ALPHA_RANGE = (1e-3, 1e4)
"""Below it the first SNP takes all; above it the prior is flat."""


@lru_cache(maxsize=256)
def _log_expected_shares(n: int, alpha: float) -> np.ndarray:
    """A Dirichlet draw is n gamma draws over their sum, and is independent of that sum. So the k-th largest
    share is proportional, on average, to the k-th largest gamma: its quantile function averaged over a beta."""
    step = min(0.03, 0.4 / np.sqrt(n + 1 / alpha))
    grid = np.arange(-3.9, 3.9, step)
    logits = 2 * np.sinh(grid)  # fine in the middle, where the betas are narrow
    quantiles = np.where(logits < 0, gammaincinv(alpha, expit(logits)), gammainccinv(alpha, expit(-logits)))
    log_lower, log_upper = log_expit(logits), log_expit(-logits)
    tiny = (log_lower + gammaln(alpha + 1)) / alpha  # the quantile's logarithm where it underflows
    common = np.log(quantiles, out=tiny, where=quantiles > 1e-200) + np.log(np.cosh(grid))
    logs = [
        logsumexp(common + np.outer(n - ranks + 1, log_lower) + np.outer(ranks, log_upper), axis=1)
        - betaln(n - ranks + 1, ranks)
        for ranks in np.array_split(np.arange(1, n + 1), n // 500 + 1)
    ]
    return np.asarray(np.concatenate(logs) - logsumexp(np.concatenate(logs)))


def dirichlet_prior(n_snps: int, alpha: ArrayLike) -> np.ndarray:
    """The expected shares of a Dirichlet(alpha, ..., alpha) draw by rank, largest first.

    With an alpha for each SNP, the prior is alpha / sum(alpha), in the SNPs' own order.

    Examples
    --------
    >>> (18 * dirichlet_prior(3, 1)).round(6).tolist()
    [11.0, 5.0, 2.0]
    """
    alphas = np.asarray(alpha, float)
    if n_snps < 1 or alphas.shape not in ((), (n_snps,)) or not (np.isfinite(alphas) & (alphas > 0)).all():
        raise InputError("alpha must be above 0: one number, or one for each of at least one SNP.")
    if alphas.ndim:
        return np.asarray(alphas / alphas.sum())
    return np.exp(_log_expected_shares(n_snps, _in_range(float(alphas))))


def _in_range(alpha: float) -> float:
    if not ALPHA_RANGE[0] <= alpha <= ALPHA_RANGE[1]:
        raise InputError(f"alpha is {alpha:g}, but must lie between {ALPHA_RANGE[0]:g} and {ALPHA_RANGE[1]:g}.")
    return alpha


def alpha_for_power(neg_log10_p: float) -> float:
    """An alpha that is nearly flat for a weak locus, and falls tenfold for every four orders of its best p."""
    return float(np.clip(10 ** (3 - round(neg_log10_p) / 4), 1, ALPHA_RANGE[1]))


def dirichlet_posteriors(beta: ArrayLike, se: ArrayLike, alpha: float, *, prior_sd: float = 0.2) -> np.ndarray:
    """Posteriors when the SNP with the k-th largest Bayes factor gets the k-th largest expected share."""
    logs = log_bayes_factors(beta, se, prior_sd)
    shares = _log_expected_shares(len(logs), _in_range(alpha))
    # Perfect proxies tie; they share the prior of their middle rank, so that their order cannot decide.
    ranks = pl.Series(logs).rank(descending=True).to_numpy()
    return np.asarray(softmax(logs + np.interp(ranks, np.arange(1, len(logs) + 1), shares)))
