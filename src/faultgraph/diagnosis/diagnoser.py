"""The diagnoser: it learns a plant's states from recordings, and finds them in new ones."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr

from faultgraph.data import Recording
from faultgraph.data.findings import log_table
from faultgraph.data.windows import cut_windows
from faultgraph.diagnosis.diagnose import diagnose
from faultgraph.diagnosis.loading import load_model
from faultgraph.diagnosis.representation import Representation, represent
from faultgraph.diagnosis.result import Diagnosis
from faultgraph.diagnosis.sources import remembering
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io import read_holidays, read_recordings
from faultgraph.parallel import Progress, no_progress
from faultgraph.runtime.model import ANY_ASSET, Model, spans_of
from faultgraph.runtime.model_file import save_model
from faultgraph.runtime.streams.follow import histories
from faultgraph.runtime.trust import Epoch, Trust
from faultgraph.training.settings import DEFAULT_GENERATOR, Settings

if TYPE_CHECKING:
    from faultgraph.plant import Plant


class Diagnoser(BaseEstimator):
    """Tells which fault a plant's sensors show, since when, where, why and how sure.

    `window` is rows or a duration such as "1d", and is chosen from the data if not given. `context` names the
    sensors that are causes from outside; by default, the weather's. With `fleet`, each
    recording is an asset with a baseline of its own. `model` is one of `MODELS`. `preset="paper"` trains
    it as ConGTransformer's authors do. "paper-protocol" keeps only their split and their decision.

    `kinds` overrules what a signal is taken for, as in {"valve": "command"}. `holidays` are days with
    Sunday's timetable: a region such as "DE-BY", a file of dates, dates, or a list of any of these.

    `plant` is a plant file or a built-in plant's name. `generator` makes more examples of faults, from the
    real events and the plant's simulator: "transplant", "kg-gan", "mix", "jitter" or None. `false_alarms` is
    a rate such as "2/year", or the share of healthy windows that may be called faulty.

    Events are held against the readings, and `log_` says what became of each. `exact_log` changes none.
    """

    def __init__(
        self,
        window: int | str | pd.Timedelta | None = None,
        *,
        context: str | Sequence[str] | None = None,
        kinds: Mapping[str, str] | None = None,
        holidays: str | Path | Sequence[Any] | None = None,
        fleet: bool = False,
        model: str = "default",
        preset: str | None = None,
        plant: "str | Path | Plant | None" = None,
        generator: str | None = DEFAULT_GENERATOR,
        false_alarms: float | str | None = None,
        exact_log: bool = False,
        epochs: int | None = None,
        seed: int = 0,
    ) -> None:
        self.window = window
        self.context = context
        self.kinds = kinds
        self.holidays = holidays
        self.fleet = fleet
        self.model = model
        self.preset = preset
        self.plant = plant
        self.generator = generator
        self.false_alarms = false_alarms
        self.exact_log = exact_log
        self.epochs = epochs
        self.seed = seed

    def fit(self, recordings: Any, progress: Progress | None = None, *, dask: str | None = None) -> Self:
        """Learn from recordings and their events. With no events, learn to tell `normal` from `unknown`.

        `dask` is the address of a scheduler, on whose cluster a fleet's baselines are fitted.
        """
        if isinstance(recordings, np.ndarray) or not (progress is None or callable(progress)):
            raise InputError(
                "fit takes recordings, and not X and y. Label a table by one of its columns, as in "
                'fit(read_recordings(table, label="fault")), or give arrays of windows to GraphClassifier.'
            )
        from faultgraph.training.fit import fit_model
        from faultgraph.training.presets import fit_preset

        plant = None
        if self.plant is not None:
            from faultgraph.plant import load_plant

            plant = load_plant(self.plant)
        recordings = read_recordings(recordings)
        holidays = read_holidays(self.holidays, recordings)
        settings = Settings(**self.get_params() | {"plant": plant, "holidays": holidays})
        fit = fit_model if self.preset is None else fit_preset
        self.model_ = fit(recordings, settings, progress or no_progress, dask)
        return self

    def adapt(
        self,
        recordings: Any,
        progress: Progress | None = None,
        *,
        healthy: bool = False,
        exact_log: bool | None = None,
    ) -> Self:
        """Learn from more data: another season, operating point or asset, and more events.

        Time outside events that the model calls a known fault is refused, unless it is known to be `healthy`.
        `exact_log` is by default as in training.
        """
        from faultgraph.training.adapt import adapt_model

        recordings = self._read(recordings)
        model = remembering(self.fitted, recordings[0].reading.get("rename", ()))
        exact_log = self.exact_log if exact_log is None else exact_log
        self.model_ = adapt_model(
            model, recordings, progress or no_progress, healthy=healthy, exact_log=exact_log
        )
        return self

    def diagnose(
        self,
        recordings: Any,
        stride: int | None = None,
        *,
        allow_missing: bool = False,
        state: str | Path | None = None,
        price: str | float | Sequence[str] | None = None,
        dask: str | None = None,
        progress: Progress | None = None,
    ) -> Diagnosis:
        """Answer a window every `stride` rows (by default, its length) and merge the answers into alarms.

        `allow_missing` goes on where a sensor has no column. `state` is a file or folder that keeps rows and
        alarms from one call to the next. A fleet's files that cannot be read are in the result's `errors`.
        `price`, such as "90 EUR/MWh" or ["90 EUR/MWh", "0.3 EUR/m³"], gives what each alarm costs.
        """
        diagnosis = diagnose(
            self.fitted,
            recordings,
            stride,
            allow_missing=allow_missing,
            state=state,
            price=price,
            dask=dask,
            progress=progress or no_progress,
        )
        if diagnosis.errors:
            warnings.warn(" ".join(diagnosis.errors[:3]), stacklevel=2)
        return diagnosis

    def represent(self, recordings: Any, stride: int | None = None) -> Representation:
        """The inside of the model for the windows that `diagnose` answers, in the same order."""
        model = self.fitted
        whole = (model.believed(chain.recording) for chain in histories(model, self._read(recordings), False))
        cut = ((recording.name, cut_windows([recording], model.window, stride)) for recording in whole)
        return represent(
            model,
            (spans for name, windows in cut for spans in spans_of(windows, name, model.sensors, model.span)),
        )

    def save(self, path: str | Path) -> None:
        save_model(self.fitted, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        model = load_model(path)
        known = {name: value for name, value in model.settings.items() if name in cls._get_param_names()}
        plant = model.assets[ANY_ASSET].plant
        diagnoser = cls(**known).set_params(plant=plant and plant.plant)
        diagnoser.model_ = model
        return diagnoser

    @property
    def fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise FaultgraphError("This Diagnoser has learned nothing yet. Call fit, or use Diagnoser.load.")
        return self.model_

    @property
    def window_(self) -> int:
        return self.fitted.window

    @property
    def sensors_(self) -> tuple[str, ...]:
        return self.fitted.sensors.names

    @property
    def context_(self) -> tuple[str, ...]:
        return self.fitted.sensors.context

    @property
    def states_(self) -> tuple[str, ...]:
        return self.fitted.states

    @property
    def notes_(self) -> tuple[str, ...]:
        """What training chose or left out, a sentence each."""
        return self.fitted.notes

    @property
    def log_(self) -> pd.DataFrame:
        """The fault log as it was learned, which `read_recordings` takes as `events`."""
        return log_table(self.fitted.log)

    @property
    def trust_(self) -> Trust:
        return self.fitted.trust

    @property
    def history_(self) -> pd.DataFrame:
        """The first network's loss and accuracy in each epoch; empty for `trees`."""
        return pd.DataFrame(list(self.fitted.history), columns=list(Epoch._fields))

    def _repr_html_(self) -> str:
        from faultgraph.report.notebook import model_html

        return model_html(self.model_) if self.__sklearn_is_fitted__() else estimator_html_repr(self)

    def _repr_mimebundle_(self, **chosen: Any) -> dict[str, str]:
        """A notebook asks for this first, and scikit-learn's would show only the parameters."""
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _read(self, recordings: Any) -> list[Recording]:
        return read_recordings(recordings, remembered=self.fitted.sensors.reading)
