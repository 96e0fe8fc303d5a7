"""Temporal matrix factorisation (Yu, Aggarwal and Wang, 2017), fitted by alternating least squares."""

import numpy as np
from pydantic import Field

from predictor.history import WINDOW, Past
from predictor.models.base import Model
from predictor.pairs import all_keys
from predictor.prediction import Table


class Tmf(Model):
    """Each snapshot is U·V(t)ᵀ with V quadratic in time; older snapshots weigh less."""

    class Options(Model.Options):
        rank: int = Field(32, ge=1, le=1024, description="Columns of U")
        decay: float = Field(1.0, ge=0, description="A snapshot weighs exp(−this × its age in slices)")
        ridge: float = Field(0.1, gt=0, description="Weight of the L2 terms")
        iterations: int = Field(5, ge=1, description="Rounds of the fit")

    most_nodes = 2000

    def predict(self, past: Past) -> Table:
        options, snapshots = self.options, np.sqrt(past.matrices())  # [t, n, n]
        rank, ages = options.rank, np.arange(WINDOW, 0, -1)
        powers = (-ages[:, None] / WINDOW) ** np.arange(3)  # the next slice is at t = 0, so V(0) is the constant term
        weighted = np.exp(-options.decay * (ages - 1))[:, None] * powers
        moments, sums = weighted.T @ powers, np.tensordot(weighted.T, snapshots, 1)  # [3, 3] and [3, n, n]
        u = np.random.default_rng(self.seed).normal(size=(past.nodes, rank))
        for _ in range(options.iterations):
            normal = np.kron(moments, u.T @ u) + options.ridge * np.eye(3 * rank)
            terms = np.linalg.solve(normal, (u.T @ sums).reshape(3 * rank, -1)).reshape(3, rank, -1)
            normal = (np.tensordot(moments, terms, 1) @ terms.mT).sum(0) + options.ridge * np.eye(rank)
            u = np.linalg.solve(normal, (terms @ sums).sum(0)).T
        product = u @ terms[0]
        scores = np.clip((product + product.T)[np.triu_indices(past.nodes, 1)] / 2, 0, None)
        return Table.of_scores(past.slice_s, all_keys(past.nodes), np.tanh(scores), scores**2)
