from itertools import product

import pytest
import torch

from emergentmac.core.knapsack import IDLE_UNIT, nameable_sizes, soft_maximum
from emergentmac.core.random import generator

BOOKS = [
    ({"scenario": "contiguous", "M": 8}, 37),
    ({"scenario": "contiguous", "M": 8}, 16),
    ({"scenario": "contiguous", "M": 5}, 4),
    ({"scenario": "contiguous", "M": 7}, 11),
    ({"scenario": "contiguous", "M": 1}, 2),
    ({"scenario": "bitmap", "M": 4}, 16),
    ({"scenario": "bitmap", "M": 9, "scenario.rbg_size": 2}, 9),
]


def splits(book, ues):
    """Every choice of sizes that fits the band: [splits, U]."""
    every = torch.tensor(list(product(range(len(book.sizes)), repeat=ues)))
    return every[book.sizes[every].sum(-1) <= book.units]


def worths(book, bids, choices):
    """Of each split, for one episode's bids [U, K]."""
    return bids.T.gather(0, choices).sum(-1) + IDLE_UNIT * (book.units - book.sizes[choices].sum(-1))


@pytest.mark.parametrize(
    ("units", "symbols", "sizes"),
    [
        (8, 1, []),
        (8, 2, [8]),
        (8, 4, [4, 8]),
        (8, 8, [2, 4, 8]),
        (8, 16, [1, 2, 4, 8]),
        (8, 25, [1, 2, 3, 4, 5, 6, 7, 8]),
        (52, 1379, list(range(1, 53))),
    ],
)
def test_the_sizes_that_a_vocabulary_names(units, symbols, sizes):
    assert nameable_sizes(units, symbols) == sizes


@pytest.mark.parametrize(("keys", "symbols"), BOOKS)
def test_every_split_is_laid_out_whole_and_without_overlap(cell, keys, symbols):
    scenario = cell(**keys)
    book = scenario.grant_table(symbols)
    choices = splits(book, 4)
    dcm = book.lay_out(choices)
    covered = scenario.spec.footprint[book.actions[dcm]]
    first_rbs = torch.tensor([0, *scenario.units[:-1]]).cumsum(0)
    assert covered.sum(1).max() == 1
    assert torch.equal(covered[..., first_rbs].sum(-1).long(), book.sizes[choices])
    assert symbols < scenario.settings.actions or torch.equal(book.actions[dcm], dcm)


@pytest.mark.parametrize("ues", [1, 4])
@pytest.mark.parametrize(("keys", "symbols"), BOOKS)
def test_the_best_split_against_trying_them_all(cell, keys, symbols, ues):
    book = cell(**keys).grant_table(symbols)
    bids = 20 * torch.randn(10, ues, len(book.sizes), generator=generator("test", symbols))
    every = splits(book, ues)
    assert book.best(bids).tolist() == [every[worths(book, one, every).argmax()].tolist() for one in bids]


@pytest.mark.parametrize(("keys", "symbols"), BOOKS)
def test_a_split_is_drawn_with_odds_of_exp_its_worth(cell, keys, symbols):
    book = cell(**keys).grant_table(symbols)
    bids = torch.randn(3, len(book.sizes), generator=generator("test", symbols), requires_grad=True)
    every = splits(book, 3)
    logits = book.logits(bids.expand(len(every), -1, -1), every)
    found = logits.log_softmax(-1).gather(-1, every[..., None]).sum((1, 2))
    expected = worths(book, bids, every).log_softmax(0)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-5)
    likeliest = expected.argmax()
    torch.testing.assert_close(*(torch.autograd.grad(x[likeliest], bids) for x in (found, expected)), atol=1e-4, rtol=0)

    seen = []
    book.split(bids[None], soft_maximum, lambda x: seen.append(x) or every[likeliest, len(seen) - 1].view(1, 1))
    torch.testing.assert_close(torch.cat(seen, dim=1)[0], logits[likeliest])
