import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from faultgraph.nn import consistency_loss, rank_agreement


def triple_sum(earlier, later):
    """Eqs. 9 to 13, term by term."""
    before, after = (1 - torch.cosine_similarity(h[:, None], h[None], dim=-1) for h in (earlier, later))
    terms = []
    for k, i, j in itertools.product(range(len(later)), repeat=3):
        if i != j:
            predicted = 1 / (1 + torch.exp(after[k, j] - after[k, i]))
            target = (1 + torch.sign(before[k, i] - before[k, j])) / 2
            terms.append(-target * predicted.log() - (1 - target) * (1 - predicted).log())
    return torch.stack(terms).mean()


@given(m=st.integers(2, 7), width=st.integers(2, 5), ties=st.booleans(), seed=st.integers(0, 999))
def test_loss_and_gradient_equal_the_triple_sum(m, width, ties, seed):
    torch.manual_seed(seed)
    earlier = torch.randn(m, width, dtype=torch.float64)
    if ties:  # along the axes, equal distances are equal to the last bit
        earlier = torch.eye(width).double()[torch.randint(width, (m,))] * earlier[:, :1].sign()
    later = torch.randn(m, width, dtype=torch.float64, requires_grad=True)
    actual, expected = consistency_loss(earlier, later), triple_sum(earlier, later)
    torch.testing.assert_close(actual, expected, atol=1e-8, rtol=0)
    gradients = [torch.autograd.grad(loss, later)[0] for loss in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-7, rtol=1e-6)


def test_repeated_windows_tie():
    earlier, later = torch.randn(3, 16)[[0, 1, 0, 2, 1, 0]], torch.randn(6, 16)
    torch.testing.assert_close(consistency_loss(earlier, later), triple_sum(earlier, later))


def test_single_precision_holds_on_a_large_batch_of_opposed_windows():
    earlier, later = torch.randn(512, 8), torch.randn(512, 2) * torch.tensor([1, 0.05])
    exact = consistency_loss(earlier.double(), later.double())
    assert float(consistency_loss(earlier, later)) == pytest.approx(float(exact), abs=1e-6)


def test_the_earlier_layer_gets_no_gradient():
    earlier, later = (torch.randn(5, 4, requires_grad=True) for _ in range(2))
    consistency_loss(earlier, later).backward()
    assert earlier.grad is None
    assert later.grad.abs().sum() > 0


def test_one_window_and_zero_embeddings_are_harmless():
    assert consistency_loss(torch.ones(1, 4), torch.ones(1, 4)) == 0
    assert float(consistency_loss(torch.zeros(4, 3), torch.zeros(4, 3))) == pytest.approx(math.log(2))


def test_rank_agreement_is_the_mean_spearman_correlation():
    earlier = torch.randn(12, 6, dtype=torch.float64)
    later = earlier + torch.randn_like(earlier)
    before, after = (cdist(h, h, "cosine") for h in (earlier, later))
    expected = [spearmanr(np.delete(before[k], k), np.delete(after[k], k)).statistic for k in range(12)]
    assert rank_agreement(earlier, later) == pytest.approx(np.mean(expected))
    assert rank_agreement(earlier, 2 * earlier) == pytest.approx(1)
    assert math.isnan(rank_agreement(earlier[:2], later[:2]))
