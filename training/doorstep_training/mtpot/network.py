"""The ensemble as one module. Every weight has the member as its first dimension."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class Linears(nn.Module):
    """A separate linear layer for each entry of the first dimension."""

    def __init__(self, copies: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(copies, inputs, outputs) * gain / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.zeros(copies, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class ParetoLayers(nn.Module):
    """For each member, a transformer layer with one head, read at a summary token.

    With one layer, the summary's output depends on no other token's output, so only its row of
    the attention is computed. The result is the same, at a cost linear in the length.
    """

    def __init__(self, members: int, width: int) -> None:
        super().__init__()
        self.summary = nn.Parameter(torch.randn(members, 1, width))
        self.query = Linears(members, width, width)
        self.key = nn.Parameter(torch.randn(members, width, width) / math.sqrt(width))
        self.value = Linears(members, width, width)
        self.expand = Linears(members, width, 2 * width)
        self.contract = Linears(members, 2 * width, width)

    def forward(self, embedded: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, length, members, width) gives (members, batch, width) and the attention."""
        batch, _, members, width = embedded.shape
        summary = self.summary.view(1, 1, members, width).expand(batch, 1, members, width)
        sequence = torch.cat([summary, embedded], dim=1)
        probe = torch.bmm(self.query(self.summary), self.key).view(members, width)
        affinity = (sequence * probe).sum(dim=3) / math.sqrt(width)
        hidden = functional.pad(~present, [1, 0]).unsqueeze(2)
        attention = affinity.masked_fill(hidden, -1e4).softmax(dim=1)
        attended = (sequence * attention.unsqueeze(3)).sum(dim=1).transpose(0, 1)
        state = functional.layer_norm(self.summary + self.value(attended), [width])
        state = state + self.contract(functional.gelu(self.expand(state)))
        return functional.layer_norm(state, [width]), attention[:, 1:]


class TaskLayers(nn.Module):
    """A small network for each member and label. Each starts by adding nothing."""

    def __init__(self, members: int, width: int, labels: int) -> None:
        super().__init__()
        self.labels = labels
        self.hidden = Linears(members * labels, width, width)
        self.output = Linears(members * labels, width, 1, gain=0.0)

    def forward(self, state: Tensor) -> Tensor:
        members, batch, _ = state.shape
        hidden = functional.gelu(self.hidden(state.repeat_interleave(self.labels, dim=0)))
        added: Tensor = self.output(hidden).view(members, self.labels, batch).transpose(1, 2)
        return added


class Mtpot(nn.Module):
    def __init__(self, tokens: int, labels: int, members: int, width: int) -> None:
        super().__init__()
        self.members = members
        self.width = width
        self.embedding = nn.Embedding(tokens, members * width)
        # Defects are rare, so a token means nothing until deliveries say otherwise.
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.pareto = ParetoLayers(members, width)
        self.head = Linears(members, width, labels, gain=0.0)
        self.tasks = TaskLayers(members, width, labels)

    def encode(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.embedding(tokens).unflatten(2, [self.members, self.width])
        state, attention = self.pareto(embedded, tokens != 0)
        return state, attention

    def member_logits(self, state: Tensor) -> Tensor:
        logits: Tensor = self.head(state) + self.tasks(state)
        return logits

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The log-odds of the members' mean probability, and their mean attention."""
        state, attention = self.encode(tokens)
        chance = self.member_logits(state).float().sigmoid().mean(dim=0)
        return torch.logit(chance, eps=1e-6), attention.float().mean(dim=2)
