"""GeoGround's training objectives (the paper's section 3.2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

TEMPERATURE = 0.1
FOCUS = 2.0
POSITIVE_WEIGHT = 0.75
PAIR_WEIGHT = 0.3
RESOLUTION_WEIGHTS = {9: 0.2, 10: 0.3, 11: 0.5}


def alignment_loss(texts: Tensor, locations: Tensor) -> Tensor:
    """InfoNCE. Text i belongs to location i, and every other location is a negative."""
    own = torch.arange(len(texts), device=texts.device)
    return functional.cross_entropy(texts @ locations.T / TEMPERATURE, own)


def pair_loss(anchors: Tensor, near: Tensor, far: Tensor, resolutions: list[int]) -> Tensor:
    """Each anchor's text should be closer to one from its own cell than to one from next door."""
    margins = (anchors * (near - far)).sum(1) / TEMPERATURE
    weights = margins.new_tensor([RESOLUTION_WEIGHTS[resolution] for resolution in resolutions])
    return (weights * functional.softplus(-margins)).sum() / weights.sum()


def defect_loss(logits: Tensor, labels: Tensor, *, focal: bool) -> Tensor:
    """Focal loss, or plain cross-entropy, over the labels that are known."""
    known = ~labels.isnan()
    labels = labels[known]
    losses = functional.binary_cross_entropy_with_logits(logits[known], labels, reduction="none")
    if focal:
        balance = torch.where(labels > 0, POSITIVE_WEIGHT, 1 - POSITIVE_WEIGHT)
        losses = balance * (1 - torch.exp(-losses)) ** FOCUS * losses
    return losses.sum() / max(len(labels), 1)


class UncertaintyWeights(nn.Module):
    """Balances the tasks by a learned variance for each (Kendall and others, 2018)."""

    def __init__(self) -> None:
        super().__init__()
        self.log_variances = nn.ParameterDict({task: torch.zeros(()) for task in ("geo", "defect")})

    def forward(self, losses: dict[str, Tensor]) -> Tensor:
        terms = [
            torch.exp(-self.log_variances[task]) * loss + self.log_variances[task]
            for task, loss in losses.items()
        ]
        return torch.stack(terms).sum() / 2
