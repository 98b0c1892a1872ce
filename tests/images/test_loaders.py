"""PyTorch's loader workers on the CPU. tests/gpu has the same on a card."""

import pytest

from support.unsaving import check_loader


@pytest.mark.parametrize("words", ["fork 2 cpu", "spawn 1 cpu persistent"])
def test_a_trainer_with_workers_comes_back(user, frameworks, words):
    check_loader(user, frameworks / "python", words)
