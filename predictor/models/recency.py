"""The baseline to beat."""

import numpy as np

from predictor.history import Past
from predictor.models.base import Model
from predictor.prediction import Table


class Recency(Model):
    """1 for a link that is up, and otherwise 1 / (1 + slices since it dropped)."""

    def predict(self, past: Past) -> Table:
        return Table.of_scores(past.slice_s, past.keys, np.where(past.up, 1, 1 / (1 + past.since)))
