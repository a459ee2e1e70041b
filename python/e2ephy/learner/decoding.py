"""The decoder network: trained by cross-entropy, and exported as weights.

It has the mixture critic's form, and InfoNCE is the cross-entropy of telling from each y which of
a batch's words was sent. Each message's weights are a smooth function of its codeword, so a
message with few samples learns from its neighbours.
"""

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner.bounds import BoundFit, log_ratios
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.optimise import training_mode
from e2ephy.learner.pairs import Pairs, Scaling, distinct, few_distinct
from e2ephy.learner.selection import polish, select
from e2ephy.model.decoder import Decoder

# Cross-entropy learns only from words near a boundary. Where hardly any are, a new network first
# learns under extra noise, whose rms is this share of the distance between codewords.
_CLEAN_NATS, _EXTRA_NOISE = 0.012, 0.13
# Steps, and batches in each, for a few points in the plane, where a large batch costs little. On
# amplifiers, phase noise and a tone they leave as few errors as 600 steps of one batch.
_SMALL_POLISH = 240, 4


def decoder_words(messages: int) -> int:
    """Return how many undithered words any design's decoder is trained on, learned or classical."""
    return max(20_000, 16 * messages)


def _cross_entropy_nats(network: MixtureCritic, pairs: Pairs) -> float:
    shares = distinct(pairs.x)[2] / len(pairs)
    return float(-(shares * shares.log()).sum() - log_ratios(network, pairs).mean())


def fit_decoder(
    pairs: Pairs, codebook: Tensor, draws: Draws, start: MixtureCritic | None = None
) -> MixtureCritic:
    """Return a network for `codebook` (M, 2n), trained on `pairs`: `start`, or else a new one."""
    fit = BoundFit("infonce", draws)
    is_small = codebook.shape[1] == 2 and few_distinct(pairs.x) is not None

    def trained(pairs: Pairs) -> MixtureCritic:
        network = select(pairs, fit, draws)
        steps, batches = _SMALL_POLISH if is_small else (400, 1)
        polish(network, pairs, fit, steps, batches=batches)
        return network

    if start is None:
        start = trained(pairs)
        if _cross_entropy_nats(start, pairs.batch(4096, draws)) < _CLEAN_NATS:
            gap = torch.cdist(codebook[:256], codebook).topk(2, largest=False).values[:, 1].median()
            level = _EXTRA_NOISE * gap / (2 * codebook.square().mean()).sqrt()
            start = trained(Pairs(pairs.x, pairs.y + level * draws.normal(*pairs.y.shape)))
        elif is_small:
            return start
    polish(start, pairs, fit, gently=True)
    return start


@torch.no_grad()
def export(network: MixtureCritic, codebook: Tensor, scaling: Scaling) -> Decoder:
    """Return `network` as a decoder for `codebook` (M, 2n)."""
    return Decoder(np.ascontiguousarray(network.weights(codebook).cpu().numpy()), scaling.affine)


@training_mode()
def train_decoder(codebook: np.ndarray, x: np.ndarray, y: np.ndarray, seed: int = 0) -> Decoder:
    """Return a decoder for `codebook` (M, n), trained afresh on finite pairs `x` and `y` (N, n)."""
    draws, scaling = Draws(seed), Scaling.of(y)
    words = draws.words(codebook)
    return export(fit_decoder(scaling.pairs(x, y, draws), words, draws), words, scaling)
