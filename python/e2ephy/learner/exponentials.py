"""Exponentials of large arrays of scores, which is where training spends most of its time.

PyTorch's own are several times slower here: `exp` is slower than `exp2`, and far slower again
where its result is a denormal number, as it is for most pairs of unrelated words.
"""

import math
from typing import Any

import torch
from torch import Tensor

LOG_TINY = -30.0  # the product of two such exponentials is still a normal float32
_BITS_IN_A_NAT = math.log2(math.e)


def _power_of_two(bits: Tensor) -> Tensor:
    return bits.clamp_(LOG_TINY * _BITS_IN_A_NAT, -LOG_TINY * _BITS_IN_A_NAT).exp2_()


def exp(values: Tensor) -> Tensor:
    """Return e^values, held between e^LOG_TINY and its inverse."""
    return _power_of_two(values * _BITS_IN_A_NAT)


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, dim: int) -> Tensor:
        top = values.amax(dim, keepdim=True)
        terms = _power_of_two((values - top).mul_(_BITS_IN_A_NAT))
        total = terms.sum(dim, keepdim=True)
        ctx.save_for_backward(terms, total)
        return total.log().add_(top)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        terms, total = ctx.saved_tensors
        return terms * (gradient / total), None


def log_sum_exp(values: Tensor, dim: int) -> Tensor:
    """Return `torch.logsumexp`."""
    return (values if values.shape[dim] == 1 else _LogSumExp.apply(values, dim)).squeeze(dim)
