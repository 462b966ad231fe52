"""A fitted forest with what it needs to predict for new sessions."""

import os
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from salfast.errors import InputError, SalfastWarning
from salfast.gain.matrix import Encoding, Features, as_table
from salfast.gain.outcome import CLASSES
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.learn import storage
from salfast.learn.forest import Forest

MODEL_FILE = "model.npz"
_PARTS = {"forest": Forest, "encoding": Encoding}


@dataclass
class GainModel:
    forest: Forest
    encoding: Encoding
    target: str
    cuts: list[float] | None
    """Between low and moderate, and moderate and high. None for a regression."""
    beats_baselines: bool
    verdict: str
    """What its evaluation found."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """How `salfast gain` made the features, so that those of new sessions are made alike."""

    def predict(self, features: Features) -> pl.DataFrame:
        """`predicted` for each row, and for classes the probabilities low, moderate and high.

        Columns are found by name, and a column `participant` is passed through.
        """
        table = as_table(features, list(self.encoding.columns))
        X = self.encoding.apply(table)
        output, blank = self.forest.predict(X), pl.Series(np.isnan(X).sum(axis=1) == X.shape[1])
        columns = {"predicted": output[:, 0]}
        if self.cuts is not None:
            columns = {"predicted": np.array(CLASSES)[output.argmax(axis=1)]}
            columns |= dict(zip(CLASSES, output.T, strict=True))
        found = pl.DataFrame(columns).select(pl.when(~blank).then(pl.all()).name.keep())
        if "participant" in table.columns:
            found.insert_column(0, table["participant"])
        if blank.any():
            who = found["participant"].filter(blank) if "participant" in found else blank.arg_true()
            message = f"no features, and so no prediction: {', '.join(map(str, who))}"
            warnings.warn(message, SalfastWarning, 2)
        return found

    def save(self, path: AnyPath) -> None:
        storage.save(self, path, _PARTS)

    def to_bytes(self) -> bytes:
        return storage.to_bytes(self, _PARTS)

    @classmethod
    def load(cls, path: AnyPath) -> "GainModel":
        """From a file that `save` wrote, or from the result folder of `salfast gain`."""
        if os.path.isdir(path):
            folder = ResultFolder(path)
            files = [
                folder.result(e.key) / MODEL_FILE for e in folder.catalogue().values() if e.key
            ]
            if folder.analysis != "gain" or not files or not files[0].exists():
                raise InputError(path, "holds no model of `salfast gain`")
            path = files[0]
        return storage.load(cls, path, _PARTS)
