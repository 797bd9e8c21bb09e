"""Builds MTPOT's vocabulary, and trains or reuses the network."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from doorstep.address import Address
from doorstep.arrays import Floats, Ints, Mask
from doorstep.risk.words import Vocabulary, tokens_of
from doorstep_training.mtpot.fit import STEPS, Examples, Trainer, simplex_weights
from doorstep_training.mtpot.network import Mtpot
from doorstep_training.risk.periods import newest
from doorstep_training.risk.settings import RiskSettings
from doorstep_training.saving.weights import save_weights

_MAX_TOKENS = 20_000
_MIN_DELIVERIES = 10
# A word is a place's name, and not a person's, once this many doors have it.
_MIN_DOORS = 3
_CHECK_SHARE = 0.15
_CHUNK = 50_000


def shared_words(addresses: Sequence[Address]) -> list[int]:
    doors = {address.key: address for address in addresses}
    counts = Counter(
        key
        for address in doors.values()
        for key in {token.key for token in tokens_of(address) if token.word}
    )
    return [key for key, count in counts.items() if count >= _MIN_DOORS]


def common_tokens(addresses: Sequence[Address], place: Ints) -> list[int]:
    counts: Counter[int] = Counter()
    used, deliveries = np.unique(place, return_counts=True)
    for at, count in zip(used.tolist(), deliveries.tolist(), strict=True):
        for token in tokens_of(addresses[at]):
            counts[token.key] += count
    return [key for key, count in counts.most_common(_MAX_TOKENS) if count >= _MIN_DELIVERIES]


def encode(vocabulary: Vocabulary, addresses: Sequence[Address], place: Ints) -> tuple[Ints, Ints]:
    """The distinct token sequences of these rows, and which one each row has."""
    used, position = np.unique(place, return_inverse=True)
    chunks = [
        vocabulary.encode([tokens_of(addresses[at]) for at in used[start : start + _CHUNK]])
        for start in range(0, len(used), _CHUNK)
    ]
    sentences, sentence = np.unique(np.concatenate(chunks), axis=0, return_inverse=True)
    return sentences, sentence.ravel()[position]


def split_examples(
    sentences: Ints, sentence: Ints, labels: Floats, time: Floats, seed: int
) -> tuple[Examples, Examples]:
    """Deliveries to learn from, and newer ones that say when to stop."""
    check: Mask = newest(time, _CHECK_SHARE, seed + 1)
    return (
        Examples.of(sentences, sentence[~check], labels[~check]),
        Examples.of(sentences, sentence[check], labels[check]),
    )


def train_mtpot(
    vocabulary: Vocabulary,
    train: Examples,
    check: Examples,
    folder: Path,
    *,
    settings: RiskSettings,
    seed: int,
    effort: float,
    device: str,
) -> Mtpot:
    labels, members = train.defects.shape[1], settings.mtpot_members
    size = {
        "tokens": len(vocabulary.ids) + 1,
        "labels": labels,
        "members": members,
        "width": settings.mtpot_width,
    }
    torch.manual_seed(seed)
    model = Mtpot(**size)
    trainer = Trainer(model, train, check, round(STEPS * effort), device)
    trainer.train_pareto_layers(simplex_weights(members, labels, seed))
    trainer.train_task_layers()
    save_weights(folder, model, size)
    return model
