"""The transformer decoder of the framework paper's section 3.1, with a key-value cache."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from doorstep.completion.beam import FIRST_PIECE, PAD
from doorstep_training.saving.weights import load_weights

POSITIONS = 64


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def forward(self, states: Tensor, cache: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The next states, and the keys and values that they add to the cache."""
        normed = self.attention_norm(states)
        added = self.key_value(normed)
        keys, values = torch.cat([cache, added], dim=1).chunk(2, dim=2)
        queries = self._by_head(self.query(normed))
        scores = queries @ self._by_head(keys).transpose(2, 3) * queries.size(3) ** -0.5
        attended = (scores + bias).softmax(dim=3) @ self._by_head(values)
        states = states + self.mix(attended.transpose(1, 2).flatten(2))
        return states + self.feed_forward(states), added

    def _by_head(self, states: Tensor) -> Tensor:
        return states.reshape(states.size(0), states.size(1), self.heads, -1).transpose(1, 2)


class Decoder(nn.Module):
    region_shares: Tensor

    def __init__(self, vocabulary: int, regions: int, layers: int, heads: int, width: int) -> None:
        super().__init__()
        self.pad = PAD
        self.cache_width = layers * 2 * width
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(POSITIONS, width)
        self.layers = nn.ModuleList(Layer(width, heads) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.next_token = nn.Linear(width, vocabulary)
        # count(token, region) / count(token)
        self.register_buffer("region_shares", torch.zeros(vocabulary, regions))

    def forward(
        self, tokens: Tensor, cache: Tensor, choices: Tensor, geographic: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Reads the tokens that the cache does not cover yet.

        Returns the log-probability of those after the first, that of each choice for the next
        token, and their keys and values. Padding may stand anywhere but in the last column.
        """
        states, added = self.read(tokens, cache.to(self.tokens.weight.dtype), geographic)
        predicted = self.next_token(states).float().log_softmax(dim=2)
        new = tokens[:, cache.size(1) :]
        following = predicted[:, :-1].gather(2, new[:, 1:].unsqueeze(2)).squeeze(2)
        of_run = (following * (new[:, :-1] != self.pad)).sum(dim=1, keepdim=True)
        return of_run, predicted[:, -1].gather(1, choices), added.float()

    def read(self, tokens: Tensor, cache: Tensor, geographic: Tensor) -> tuple[Tensor, Tensor]:
        cached = cache.size(1)
        real = tokens != self.pad
        positions = real.long().cumsum(dim=1).clamp(max=self.positions.weight.size(0) - 1)
        states = self.tokens(tokens[:, cached:]) + self.positions(positions[:, cached:])
        order = torch.ones_like(tokens[0]).cumsum(dim=0)
        hidden = (order[cached:].unsqueeze(1) < order) | ~real.unsqueeze(1)
        bias = geographic.float().unsqueeze(2) * self._co_occurrence(tokens, cached)
        bias = bias.masked_fill(hidden, -1e4).unsqueeze(1).to(states.dtype)
        caches = cache.chunk(len(self.layers), dim=2)
        added = []
        for at, layer in enumerate(self.layers):
            states, keys_and_values = layer(states, caches[at], bias)
            added.append(keys_and_values)
        return self.norm(states), torch.cat(added, dim=2)

    def _co_occurrence(self, tokens: Tensor, cached: int) -> Tensor:
        """The paper's c_ij, summed over regions because the region is yet to be typed."""
        shares = functional.embedding(tokens, self.region_shares).float()
        return torch.log(shares[:, cached:] @ shares.transpose(1, 2) + 1e-3)


def load(folder: Path) -> Decoder:
    return load_weights(folder, Decoder)


def example_inputs(model: Decoder, batch: int, length: int) -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(0)
    vocabulary = model.tokens.num_embeddings
    return (
        torch.randint(FIRST_PIECE, vocabulary, (batch, 1 + length), generator=generator),
        torch.randn(batch, 1, model.cache_width, generator=generator),
        torch.randint(FIRST_PIECE, vocabulary, (batch, 4), generator=generator),
        torch.full((batch, 1), 0.5),
    )
