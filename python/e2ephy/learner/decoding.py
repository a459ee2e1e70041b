"""Train the decoder network by cross-entropy, and export its weights."""

import copy

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.exponentials import log_sum_exp
from e2ephy.learner.optimise import maximise, training_mode
from e2ephy.learner.pairs import Pairs, Scaling, distinct
from e2ephy.learner.regression import regress
from e2ephy.model.decoder import Decoder

_STEPS = 200
_RATE = 0.002
_BATCH = 512


def decoder_words(messages: int) -> int:
    """Return how many undithered words any design's decoder is trained on, learned or classical."""
    return max(20_000, 16 * messages)


def cross_entropy(network: MixtureCritic, pairs: Pairs) -> Tensor:
    """Return the loss of telling from each y which of the batch's distinct words was sent.

    For undithered pairs, those words are the codebook and the classes are the messages.
    """
    words, sent, counts = distinct(pairs.x)
    logits = network.scores(words, pairs.y) + counts.log()[:, None]
    return (log_sum_exp(logits, 0) - logits[sent, torch.arange(len(pairs))]).mean()


def fit_decoder(
    start: MixtureCritic, pairs: Pairs, codebook: Tensor, scaling: Scaling, draws: Draws
) -> Decoder:
    """Return a decoder for `codebook` (M, 2n), trained on `pairs` from the weights of `start`.

    While it trains, each message's weights are a smooth function of its codeword, so a message
    with few samples learns from its neighbours.
    """
    network = copy.deepcopy(start)
    parameters = network.trainable()
    maximise(lambda: -cross_entropy(network, pairs.batch(_BATCH, draws)), parameters, _STEPS, _RATE)
    with torch.no_grad():
        weights = network.sent(codebook).transpose(0, 1)
    return Decoder(np.ascontiguousarray(weights.cpu().numpy()), scaling.affine)


@training_mode()
def train_decoder(codebook: np.ndarray, x: np.ndarray, y: np.ndarray, seed: int = 0) -> Decoder:
    """Return a decoder for `codebook` (M, n), trained afresh on finite pairs `x` and `y` (N, n)."""
    draws, scaling = Draws(seed), Scaling.of(y)
    pairs = scaling.pairs(x, y, draws)
    return fit_decoder(regress(pairs, draws), pairs, draws.words(codebook), scaling, draws)
