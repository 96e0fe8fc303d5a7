"""Graph convolution with FastGCN's importance sampling (Chen, Ma and Xiao, 2018; Shao et al., Eq. 1, 6 and 7)."""

import torch
from torch import Tensor


def sample_scale(column_norms: Tensor, samples: int, generator: torch.Generator) -> Tensor:
    """Draw nodes with replacement, in proportion to the squared norms of Â's columns, [..., nodes].

    Returns each node's number of draws over samples · q(node). Its mean is 1, so scaling the features
    by it before multiplying with Â estimates the full convolution without bias.
    """
    chances = column_norms / column_norms.sum(-1, keepdim=True)
    drawn = torch.multinomial(chances, samples, replacement=True, generator=generator)
    return torch.zeros_like(chances).scatter_add_(-1, drawn, torch.ones_like(drawn, dtype=chances.dtype)) / (
        samples * chances
    )


def normalised(adjacency: Tensor) -> Tensor:
    """Â of Eq. 1 for dense matrices, [..., nodes, nodes]."""
    looped = adjacency + torch.eye(adjacency.shape[-1], device=adjacency.device)
    scale = looped.sum(-1).rsqrt()
    return looped * scale[..., None] * scale[..., None, :]


class SparseGraph:
    """Â of Eq. 1 from undirected weighted edges."""

    def __init__(self, a: Tensor, b: Tensor, weight: Tensor, nodes: int) -> None:
        loops = torch.arange(nodes, device=a.device)
        self.rows, self.columns = torch.cat([a, b, loops]), torch.cat([b, a, loops])
        weight = torch.cat([weight, weight, weight.new_ones(nodes)])
        scale = weight.new_zeros(nodes).index_add_(0, self.rows, weight).rsqrt()
        self.values = weight * scale[self.rows] * scale[self.columns]
        self.column_norms = weight.new_zeros(nodes).index_add_(0, self.columns, self.values.square())

    def convolve(self, features: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Â @ features; estimated from a sample of as many draws as there are nodes if given a generator."""
        if generator is not None:
            features = features * sample_scale(self.column_norms, len(features), generator)[:, None]
        return torch.zeros_like(features).index_add_(0, self.rows, features[self.columns] * self.values[:, None])
