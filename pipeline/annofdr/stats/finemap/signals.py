"""Several causal SNPs at a locus: their posteriors and credible sets."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax

from annofdr import pvalues
from annofdr.errors import InputError
from annofdr.stats.finemap import allowances, pairs, single_effects, wakefield
from annofdr.stats.finemap.allowances import Misfit, Sample
from annofdr.stats.finemap.pairs import Signal
from annofdr.stats.finemap.single_effects import Evidence

MOST_SNPS = 50_000
MOST_SIGNALS = 30
LEAST_PURITY = 0.5
"""A set with SNPs less correlated than this points at nothing, and is withheld."""
FEWEST_CANDIDATES = 256
MOST_CANDIDATES = 1200
"""The exact work is cubic in the SNPs, so in a large locus it is done on those that could matter."""
WITHIN_REACH = 25.0
"""In χ² of a signal's best SNP."""
LEAST_CHI2 = 4.0
"""Every SNP is within reach of a weak signal, but one with less than this takes too little of it to need exact work."""
PURITY_SNPS = 100
SIGNAL_RATIO = 100.0
"""A signal's prior variance over its sampling variance, for its Bayes factor."""
LEAST_PRESENCE = 0.7
"""A signal that is less likely than this to be real gets no set."""
WRONG_PANEL = 3.0
"""With so many times the misfit that its size explains, a panel is another population's.
In simulation, a quarter of the sets were then wrong."""
POLYGENIC_MISFIT = 1.0
"""Extra variance of z that a polygenic background can give under a fair panel. Height gave up to 0.9."""


class Correlations(Protocol):
    def __call__(self, rows: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        """A block of the LD matrix."""


@dataclass(frozen=True)
class Signals:
    """Strongest first. The arrays have a row for each signal that has a credible set."""

    pip: np.ndarray
    """Each SNP's probability of being causal."""
    sets: list[np.ndarray]
    """The SNPs of each signal's credible set, likeliest first."""
    posteriors: np.ndarray
    """(signals, SNPs): of being that signal, if it is real."""
    purity: np.ndarray
    """The least |r| within each set."""
    conditional_z: np.ndarray
    """(signals, SNPs): z given the other signals."""
    log_bayes_factors: np.ndarray
    """(signals, SNPs): for colocalisation. Under a flat prior, they have the shape of the posteriors."""
    set_aside: np.ndarray
    """The SNPs whose z contradicts the LD."""
    n_withheld: int
    """Signals that are too spread out for a set."""
    panel_fits: bool = True
    """If not, there are no sets, and `pip` assumes one causal SNP, which needs no LD."""
    lacks_strongest: bool = False
    """Whether the strongest signal is among those withheld, so that the first set is that of a weaker one."""

    @property
    def conditional_neg_log10_p(self) -> np.ndarray:
        """Of each signal's lead."""
        return pvalues.from_z([z[members[0]] for z, members in zip(self.conditional_z, self.sets, strict=True)])


def _conditional_z(z: np.ndarray, roots: np.ndarray, rows: np.ndarray, leads: list[int]) -> np.ndarray:
    """z given the SNPs `leads`, whose `rows` of the LD matrix these are."""
    if not leads:
        return z
    solved = np.linalg.inv(rows[:, leads] + np.eye(len(leads)) * 1e-3) @ rows
    left = np.maximum(1 - np.einsum("ij,ij->j", solved, rows), 0.02)  # a near twin of a lead says nothing of its own
    return np.asarray((z - roots * ((z / roots)[leads] @ solved)) / np.sqrt(left))


def _each_given_the_others(z: np.ndarray, roots: np.ndarray, rows: np.ndarray, leads: list[int]) -> np.ndarray:
    places = np.arange(len(leads))
    found = [_conditional_z(z, roots, rows[places != n], leads[:n] + leads[n + 1 :]) for n in places.tolist()]
    return np.reshape(found, (len(leads), len(z)))


def _candidates(z: np.ndarray, roots: np.ndarray, ld: Correlations, log_prior: np.ndarray, most: int) -> np.ndarray:
    """The SNPs near the top, as they stand or given the signals that a stepwise search finds."""
    if len(z) <= 1.5 * FEWEST_CANDIDATES:
        return np.arange(len(z))
    leads: list[int] = []
    views, rows = [z], np.empty((0, len(z)))
    while len(leads) < most and (not leads or np.abs(views[-1]).max() > 4):
        leads.append(int(np.abs(views[-1]).argmax()))
        rows = np.vstack([rows, ld(np.array(leads[-1:]), np.s_[:])])
        views.append(_conditional_z(z, roots, rows, leads))
    chi2 = np.square([*views, *_each_given_the_others(z, roots, rows, leads)] / roots)
    strength = chi2 + 2 * log_prior
    tops = strength.max(axis=1, keepdims=True)
    shortfall = (tops - strength) / np.sqrt(np.maximum(tops - 2 * log_prior.mean(), 30) / 30)
    shortfall[len(leads)] += WITHIN_REACH  # that view holds no signal
    shortfall += WITHIN_REACH * (chi2 < LEAST_CHI2)
    shortfall = shortfall.min(axis=0)
    size = np.clip(np.count_nonzero(shortfall < WITHIN_REACH), FEWEST_CANDIDATES, MOST_CANDIDATES)
    return np.sort(np.argsort(shortfall, kind="stable")[:size])


@dataclass(frozen=True)
class _Fit:
    posteriors: np.ndarray
    signals: list[Signal]
    worst_mismatch: float
    """Were all the misfit the LD's."""


def _witnesses(n_snps: int, lead: int) -> np.ndarray:
    """The SNPs on which the LD's fit is judged: the lead's neighbours. Candidates, chosen by their z, never fit."""
    size = n_snps if n_snps <= 1.5 * FEWEST_CANDIDATES else FEWEST_CANDIDATES
    return np.arange(size) + np.clip(lead - size // 2, 0, n_snps - size)


def _confirmed(suspects: np.ndarray, z: np.ndarray, ld: Correlations, share: np.ndarray, mismatch: float) -> np.ndarray:
    """Those that contradict their own neighbours too. Between distant candidates, a panel's r is mostly chance."""
    found = []
    for group in np.split(suspects, np.flatnonzero(np.diff(suspects // (FEWEST_CANDIDATES // 2))) + 1):
        near = _witnesses(len(z), (group[0] + group[-1]) // 2)
        is_off = allowances.contradicting(Sample(z[near], ld(near, near), share[near]), mismatch)
        found.append(np.intersect1d(group, near[is_off]))
    return np.concatenate(found)


def _fit(sample: Sample, log_prior: np.ndarray, most: int, least_mismatch: float, misfit: Misfit | None) -> _Fit:
    """With as much doubt of the LD as the panel's size, or else the z-scores' misfit, calls for."""
    evidence, mismatch = allowances.evidence_of(sample, log_prior, least_mismatch), least_mismatch
    worst = 0.0
    if misfit:
        # From one signal up, since many signals can explain away any misfit.
        leads = [int(np.abs(sample.z).argmax())]
        while len(leads) < most:
            more = [*leads, _next_lead(evidence, leads)]
            mismatch = max(misfit.mismatch(more), least_mismatch)
            worst = misfit.beyond_size(more)
            if mismatch == least_mismatch or not _is_real(evidence, more, mismatch):
                break
            leads = more
    return _Fit(*pairs.refine(evidence, single_effects.fit(evidence, most, mismatch), most, mismatch), worst)


def _left_by(evidence: Evidence, leads: list[int]) -> tuple[np.ndarray, float]:
    """Each SNP's χ² given some others, and the χ² that those explain."""
    left, explained = pairs.given(evidence, [Signal(lead, 1e3) for lead in leads])
    return left.score**2 / (np.diag(left.information).clip(0) + 1 / pairs.LEAST_VARIANCE), explained


def _next_lead(evidence: Evidence, leads: list[int]) -> int:
    return int(_left_by(evidence, leads)[0].argmax())


def _is_real(evidence: Evidence, leads: list[int], mismatch: float) -> bool:
    """Whether the last of the leads stands out from that much misfit."""
    chi2, explained = _left_by(evidence, leads[:-1])
    return bool(chi2[leads[-1]] / (1 + mismatch * explained) > 12)


def _spread(posteriors: np.ndarray, rows: np.ndarray, conditional_z: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """From some `rows` to all SNPs. The others get the share that their z given the other signals implies."""
    whole = np.zeros(conditional_z.shape)
    for target, posterior, z in zip(whole, posteriors, conditional_z, strict=True):
        target[:] = softmax(z**2 / 2 + log_prior) if len(rows) < len(z) else 0
        target[rows] = 0
        target *= posterior.sum()
        target[rows] = posterior * (1 - target.sum() / max(posterior.sum(), 1e-300))
    return whole


def _log_bayes_factors(posterior: np.ndarray, conditional_z: np.ndarray, log_mean: float | None) -> np.ndarray:
    """With the shape of a signal's posterior, and this mean, or else the one that its z given the others implies."""
    slope, offset = wakefield.slope_and_offset(np.array(SIGNAL_RATIO))
    by_z, is_known = slope * conditional_z**2 + offset, posterior > 0
    total = logsumexp(by_z[is_known])
    # Where the posterior is too small to have been worked out, z still ranks the SNPs.
    shape = np.log(posterior, out=np.minimum(by_z - total, np.log(posterior[is_known].min())), where=is_known)
    return np.asarray(shape + (total if log_mean is None else log_mean + np.log(len(shape))))


def _purity(members: np.ndarray, ld: Correlations) -> float:
    some = members[np.linspace(0, len(members) - 1, min(len(members), PURITY_SNPS)).astype(int)]
    return float(np.abs(ld(some, some)).min(initial=1))


def map_signals(
    z: np.ndarray,
    ld: Correlations,
    share: np.ndarray,
    log_prior: np.ndarray,
    panel_size: float | None,
    most: int,
    coverage: float,
    joint: bool = True,
) -> Signals:
    """As `susie`, on checked input. `share` is each SNP's part of the largest sample."""
    if len(z) > MOST_SNPS:
        raise InputError(f"A locus has {len(z):,} SNPs; the limit is {MOST_SNPS:,}. Fine-map a narrower region.")
    roots, log_prior = np.sqrt(share), np.maximum(log_prior - logsumexp(log_prior), -700)
    mismatch = allowances.SAMPLING_ERROR / panel_size if panel_size else 0.0
    rows = _candidates(z, roots, ld, log_prior, most) if joint else np.arange(len(z))
    sample, set_aside = Sample(z[rows], ld(rows, rows), share[rows]), np.empty(0, int)
    if panel_size and len(set_aside := rows[allowances.contradicting(sample, mismatch)]):
        set_aside = _confirmed(set_aside, z, ld, share, mismatch) if len(rows) < len(z) else set_aside
        is_kept = ~np.isin(rows, set_aside)
        rows, sample = rows[is_kept], sample.take(np.flatnonzero(is_kept))
    means: list[float | None]
    if joint:
        seen, misfit = np.setdiff1d(_witnesses(len(z), rows[np.abs(sample.z).argmax()]), set_aside), None
        if mismatch:
            misfit = Misfit.of(Sample(z[seen], ld(seen, seen), share[seen]), ld(seen, rows), mismatch)
        fit = _fit(sample, log_prior[rows], most, mismatch, misfit)
        is_gross = len(set_aside) or fit.worst_mismatch * np.square(sample.z).max() > POLYGENIC_MISFIT
        if fit.worst_mismatch > WRONG_PANEL * mismatch and is_gross:
            nothing = np.empty((0, len(z)))
            return Signals(
                softmax(z**2 / 2 + log_prior), [], nothing, np.empty(0), nothing, nothing, set_aside, 1, False
            )
        posteriors, leads = fit.posteriors, [int(rows[signal.lead]) for signal in fit.signals]
        means = [None] * len(leads)
    else:
        plain = single_effects.fit(allowances.evidence_of(sample, log_prior[rows], mismatch), most, mismatch)
        posteriors, means = plain.chances, plain.log_bayes_factors.tolist()
        leads = rows[posteriors.argmax(axis=1)].tolist()
    conditional_z = _each_given_the_others(z, roots, ld(np.array(leads, int), np.s_[:]), leads)
    log_prior[set_aside] = -np.inf
    posteriors = _spread(posteriors, rows, conditional_z, log_prior)
    pip, presence = 1 - np.prod(1 - posteriors.clip(max=1), axis=0), posteriors.sum(axis=1)
    posteriors /= np.maximum(presence, 1e-300)[:, None]

    sets: list[np.ndarray] = []
    purity, kept = [], []
    by_strength = np.argsort(-np.abs(conditional_z[np.arange(len(leads)), leads]), kind="stable")
    real = by_strength[presence[by_strength] >= LEAST_PRESENCE].tolist()
    for number in real:
        members = wakefield.credible_set(posteriors[number], coverage)
        is_new = not any(set(members) == set(own) for own in sets)
        if is_new and (least := _purity(members, ld)) >= LEAST_PURITY:
            sets.append(members)
            purity.append(least)
            kept.append(number)
    n_withheld = len(real) - len(kept) if joint else 0
    factors = np.reshape([_log_bayes_factors(posteriors[n], conditional_z[n], means[n]) for n in kept], (-1, len(z)))
    found = Signals(pip, sets, posteriors[kept], np.array(purity), conditional_z[kept], factors, set_aside, n_withheld)
    return replace(found, lacks_strongest=real[:1] != kept[:1])


def susie(
    z: ArrayLike,
    ld: ArrayLike,
    *,
    n: ArrayLike | None = None,
    panel_size: int | None = None,
    prior: ArrayLike | None = None,
    signals: int = 10,
    coverage: float = 0.95,
    joint: bool = True,
) -> Signals:
    """Fine-map a locus that may have several causal SNPs, by a sum of single effects.

    Parameters
    ----------
    z
        Signed z-scores from the GWAS itself, never derived from v, in order of position.
    ld
        The SNPs' correlations r, for the alleles that z refers to. A SNP whose row is NaN stands alone.
    n
        Each SNP's sample size, where they differ.
    panel_size
        The people behind `ld`, if they are not the study's own. Then the fit allows for errors in the LD, and sets
        aside SNPs whose z contradicts it.
    prior
        Relative prior chances; flat by default.
    signals
        The most that the locus may have.
    coverage
        Of the credible sets.
    joint
        Allow for dependence between signals. Without this, `n` and `panel_size`, the fit is that of susieR.

    Returns
    -------
    `pip`, each SNP's probability of being causal; `sets`, the SNPs of each credible set; and more of each signal.
    """
    scores, matrix = np.ascontiguousarray(z, float), np.asarray(ld)
    if scores.ndim != 1 or not len(scores) or matrix.shape != (len(scores),) * 2 or not np.isfinite(scores).all():
        raise InputError(f"z must be finite with one value for each row of ld, not {scores.shape} for {matrix.shape}.")
    sizes = np.asarray(1 if n is None else n, float)
    sizes = sizes if sizes.ndim else np.full(len(scores), sizes)
    if sizes.shape != scores.shape or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError("n must be above 0, as one number or one for each SNP.")
    if not (1 <= signals <= MOST_SIGNALS and 0 < coverage < 1 and (panel_size is None or panel_size > 1)):
        raise InputError(f"signals must be 1 to {MOST_SIGNALS}, coverage between 0 and 1, and panel_size above 1.")

    def block(rows: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        columns = np.arange(len(scores))[columns]
        values = np.nan_to_num(matrix[np.ix_(rows, columns)].astype(float), copy=False)
        values[rows[:, None] == columns] = 1
        if np.abs(values).max(initial=0) > 1 + 1e-4:
            raise InputError("ld must hold correlations r, from -1 to 1.")
        return values

    log_prior = wakefield.log_prior(prior, len(scores))
    return map_signals(scores, block, sizes / sizes.max(), log_prior, panel_size, signals, coverage, joint)
