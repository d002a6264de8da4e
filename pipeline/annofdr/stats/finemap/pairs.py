"""Each signal's posterior, exactly, over all the pairs of SNPs that it and one other signal may be.

A sum of single effects is fitted as if its signals were independent, which makes it too sure. Here a signal is
weighed jointly with the one most in LD with it, and with one that may be hiding in it.
"""

from dataclasses import dataclass

import numpy as np

from annofdr.kernels import kernel
from annofdr.stats.finemap.single_effects import Effects, Evidence

LEAST_EVIDENCE = 0.5
"""A log Bayes factor. A weaker effect is left to the place of the hidden signal."""
LEAST_VARIANCE = 30.0
"""Of a causal SNP's mean z. Signals that can be found at all are about this large."""
FURTHER_SIGNAL_ODDS = 1.0
"""Of a locus having one more signal than it is known to have. Up to half of large studies' loci have several."""
SURE = 0.7
"""A hidden signal that is this likely becomes one of its own."""
HIDDEN_DOUBT = 0.5
"""The share of the doubt about the LD that counts against a hidden signal. To overlook one makes a set wrong."""
MOST_ROUNDS = 4
NEGLIGIBLE = -16.0
"""Beside the likeliest choice's log weight."""


@dataclass(frozen=True)
class Signal:
    lead: int
    variance: float


@dataclass(frozen=True)
class Round:
    posteriors: np.ndarray
    proposals: list[list[Signal]]
    """Other choices of signals that explain the data clearly better."""


def given(evidence: Evidence, fixed: list[Signal]) -> tuple[Evidence, float]:
    """What is left once some signals sit at their leads with any effects, and the χ² that they explain."""
    if not fixed:
        return evidence, 0.0
    leads = [signal.lead for signal in fixed]
    rows = evidence.information[leads]
    solved = np.linalg.solve(rows[:, leads] + np.diag([1 / signal.variance for signal in fixed]), rows)
    score = evidence.score - evidence.score[leads] @ solved
    explained = evidence.score[leads] @ (evidence.score - score)[leads] / np.diag(rows[:, leads]).mean()
    information = rows.T @ -solved
    information += evidence.information
    return Evidence(score, information, evidence.log_prior), float(abs(explained))


@kernel
def _weigh_pairs(
    score: np.ndarray,
    information: np.ndarray,
    log_prior: np.ndarray,
    variances: tuple[float, float],
    noise: float,
    mismatch: float,
    belonging: np.ndarray,
    chances: np.ndarray,
) -> tuple[int, int]:
    """Fills `chances` with each SNP's posterior of being the first signal, and the second. Gives the likeliest pair.

    Of a pair, the SNP with more `belonging` is the first signal. A lone SNP is the first if its own is above 0.
    """
    own = np.maximum(np.diag(information), 1e-9)
    order = np.argsort(-(score**2) / (own + noise / max(variances)))
    alone = np.empty((2, len(score)))
    for slot in range(2):
        explained = 0.5 * score**2 / (noise * (own + noise / variances[slot]))
        alone[slot] = (
            log_prior + np.log(FURTHER_SIGNAL_ODDS) + explained - 0.5 * np.log1p(variances[slot] * own / noise)
        )
    top = max(alone.max(), 0.0)
    total, best, best_pair = np.exp(-top), -np.inf, (-1, -1)
    for j in range(len(score)):
        slot = 0 if belonging[j] > 0 else 1
        chances[slot, j] = np.exp(alone[slot, j] - top)
        total += chances[slot, j]
    for place in range(len(order)):
        j = order[place]
        # The weaker SNP is judged through the LD of the stronger, which the panel knows only roughly.
        wider = noise + mismatch * score[j] ** 2 / (own[j] + noise / max(variances))
        inverse = (1 / (own[j] + noise / variances[0]), 1 / (own[j] + noise / variances[1]))
        ratio, halved = (variances[1] / wider, variances[0] / wider), 0.5 / wider
        for k in order[place + 1 :]:
            slot = 0 if belonging[j] >= belonging[k] else 1
            slope = information[j, k] * inverse[slot]
            left = max(own[k] - slope * information[j, k], 0.0) * ratio[slot]
            weight = alone[slot, j] + log_prior[k] + np.log(2 * FURTHER_SIGNAL_ODDS)
            gain = halved * (score[k] - slope * score[j]) ** 2 * ratio[slot]
            if gain < (NEGLIGIBLE + top - weight) * (1 + left):  # as most pairs are, so it is written with no division
                continue
            weight += gain / (1 + left)
            if weight > top:
                chances *= np.exp(top - weight)
                total *= np.exp(top - weight)
                top = weight
            share = np.exp(weight - top) / np.sqrt(1 + left)
            # Twins are as likely one way round as the other.
            turned = share / 2 if abs(belonging[j] - belonging[k]) < 1e-6 else 0.0
            chances[slot, j] += share - turned
            chances[1 - slot, k] += share - turned
            chances[1 - slot, j] += turned
            chances[slot, k] += turned
            total += share
            if weight > best:
                best, best_pair = weight, ((j, k) if slot == 0 else (k, j))
    chances /= total
    return best_pair


def _r2(evidence: Evidence, lead: int) -> np.ndarray:
    information = evidence.information
    return np.asarray(information[lead] ** 2 / np.maximum(information[lead, lead] * np.diag(information), 1e-12))


def _jointly(
    evidence: Evidence, signal: Signal, partner: Signal | None, fixed: list[Signal], mismatch: float, doubt: float = 1.0
) -> tuple[np.ndarray, tuple[int, int]]:
    """(2, SNPs) posteriors, and the likeliest pair. Without a `partner`, the second is a hidden signal."""
    left, explained = given(evidence, fixed)
    belonging = _r2(evidence, signal.lead) - (_r2(evidence, partner.lead) if partner else -1e-9)
    variances = (signal.variance, partner.variance if partner else LEAST_VARIANCE)
    chances = np.zeros((2, len(left.score)))
    noise = 1 + mismatch * explained
    pair = _weigh_pairs(
        left.score, left.information, left.log_prior, variances, noise, doubt * mismatch, belonging, chances
    )
    return chances, pair


def _round(evidence: Evidence, signals: list[Signal], most: int, mismatch: float) -> Round:
    posteriors, proposals = [], []
    for number, signal in enumerate(signals):
        others = signals[:number] + signals[number + 1 :]
        (with_hidden, hidden), pair = _jointly(evidence, signal, None, others, mismatch, HIDDEN_DOUBT)
        if hidden.sum() > SURE and len(signals) < most and not {own.lead for own in others} & set(pair):
            proposals.append([*others, Signal(pair[0], signal.variance), Signal(pair[1], LEAST_VARIANCE)])
        if not others:
            posteriors.append(with_hidden)
            continue
        partner = others.pop(int(_r2(evidence, signal.lead)[[own.lead for own in others]].argmax()))
        (with_partner, of_partner), pair = _jointly(evidence, signal, partner, others, mismatch)
        # Where the two views differ, the truth is uncertain on both counts.
        posteriors.append((with_hidden + with_partner) / 2)
        if min(with_partner.sum(), of_partner.sum()) < 1 - SURE:
            kept = signal if with_partner.sum() > of_partner.sum() else partner
            lead = int((with_partner if kept is signal else of_partner).argmax())
            proposals.append([*others, Signal(lead, max(signal.variance, partner.variance))])
        elif with_partner[signal.lead] < (1 - SURE) * with_partner.max() and pair[0] >= 0:
            proposals.append([*others, Signal(pair[0], signal.variance), Signal(pair[1], partner.variance)])
    return Round(np.array(posteriors).reshape(len(signals), len(evidence.score)), proposals)


def refine(evidence: Evidence, effects: Effects, most: int, mismatch: float) -> tuple[np.ndarray, list[Signal]]:
    """(signals, SNPs) posteriors, and the signals. A posterior adds up to the chance that its signal is real."""
    variances: dict[int, float] = {}
    for chances, variance, factor in zip(effects.chances, effects.variances, effects.log_bayes_factors, strict=True):
        if factor > LEAST_EVIDENCE:
            variances.setdefault(int(chances.argmax()), max(float(variance), LEAST_VARIANCE))
    signals = [Signal(*pair) for pair in variances.items()]
    found = _round(evidence, signals, most, mismatch)
    for _ in range(MOST_ROUNDS):
        if not found.proposals:
            break
        found = _round(evidence, signals := found.proposals[0], most, mismatch)
    return found.posteriors, signals
