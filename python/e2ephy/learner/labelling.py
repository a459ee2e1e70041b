"""Bit labels for a codebook: words that are taken for each other should differ in few bits."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from e2ephy.kernels.jit import kernel
from e2ephy.model.labels import bits_per_message, gray_positions, label_bits, share_out

_NEIGHBOURS = 12
_TRIES_PER_MESSAGE = 3000
_MAX_TRIES = 2**21


@cache
def bit_membership(messages: int, device: torch.device) -> Tensor:
    """Return (M, 2 log2 M): whether each of a message's bits is 1, then whether each is 0."""
    bits = torch.from_numpy(label_bits(messages)).to(device, torch.float32)
    return torch.cat([bits, 1 - bits], 1)


def relabellings(codebook: Tensor, confusion: Tensor, rng: np.random.Generator) -> Tensor:
    """Return orders (S, M) of the rows of `codebook` (M, 2n): the present one, and good ones."""
    messages = len(codebook)
    strength, near = (confusion + confusion.T).topk(min(_NEIGHBOURS, messages - 1))
    weights = (strength / strength[:, 0].mean().clamp(min=1e-30)).double().cpu().numpy()
    ones = label_bits(messages).sum(1).astype(np.float64)
    points, tries = codebook.cpu().numpy(), min(_TRIES_PER_MESSAGE * messages, _MAX_TRIES)
    starts = [(np.arange(messages), 0.2), (_sliced(points), 0.3)]
    if points.shape[1] == 2:
        polar = np.stack([np.arctan2(points[:, 1], points[:, 0]), (points**2).sum(1)], 1)
        starts.append((_sliced(polar, bits_per_message(messages) > 3), 0.3))
    if messages <= 256:
        starts += [(np.arange(messages), 1.0)] * 2
    orders = [np.arange(messages)]
    for labels, hottest in starts:
        holder = np.argsort(labels)
        _anneal(labels.copy(), holder, near.cpu().numpy(), weights, ones, hottest, tries, rng)
        orders.append(holder)
    return torch.from_numpy(np.stack(orders))


def _sliced(points: np.ndarray, favour_first: bool = False) -> np.ndarray:
    """Return Gray labels from cutting `points` (M, d) into equal slices along each axis in turn."""
    shares = share_out(bits_per_message(len(points)), points.shape[1])
    if favour_first:
        shares = [shares[0] + 1, shares[1] - 1]
    order = np.arange(len(points))[None]
    for axis, share in enumerate(shares):
        order = np.take_along_axis(order, np.argsort(points[order, axis], axis=1), axis=1)
        slices = order.reshape(len(order), 2**share, -1)[:, gray_positions(2**share)]
        order = slices.reshape(-1, slices.shape[2])
    return np.argsort(order.ravel())


@kernel
def _anneal(
    labels: np.ndarray,
    holder: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
    ones: np.ndarray,
    hottest: float,
    tries: int,
    rng: np.random.Generator,
) -> None:
    """Swap labels to lower the weighted Hamming distance between each point and those `near` it.

    `labels` has each point's label, and `holder` each label's point. Both change in place.
    """
    messages, count = near.shape
    bits = int(ones[-1])
    for attempt in range(tries):
        # Offer a point the label that is one bit from a neighbour's.
        draw = int(rng.random() * messages * count * bits)
        a, neighbour, bit = draw % messages, draw // messages % count, draw // (messages * count)
        b = holder[labels[near[a, neighbour]] ^ (1 << bit)]
        change = 0.0
        for mover, other in ((a, b), (b, a)):
            for k in range(count):
                if near[mover, k] != other:
                    label = labels[near[mover, k]]
                    gained = ones[labels[other] ^ label] - ones[labels[mover] ^ label]
                    change += weights[mover, k] * gained
        temperature = hottest * (1 - attempt / tries)
        lucky = 0 <= change < 8 * temperature and rng.random() < np.exp(-change / temperature)
        if change < 0 or lucky:
            labels[a], labels[b] = labels[b], labels[a]
            holder[labels[a]], holder[labels[b]] = a, b
