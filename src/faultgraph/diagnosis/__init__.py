"""The diagnoser: training, calibration, unknown faults, alarms, explanations, the model file."""

from faultgraph.diagnosis.alarms import Alarm, AlarmTracker, Sighting
from faultgraph.diagnosis.classifier import GraphClassifier
from faultgraph.diagnosis.diagnoser import Diagnoser
from faultgraph.diagnosis.model import Answers, Model
from faultgraph.diagnosis.recipes import MODELS
from faultgraph.diagnosis.representation import Representation
from faultgraph.diagnosis.results import ALARM_COLUMNS, Diagnosis, alarm_row, window_table
from faultgraph.diagnosis.trust import Trust, calibration_error

__all__ = [
    "ALARM_COLUMNS",
    "MODELS",
    "Alarm",
    "AlarmTracker",
    "Answers",
    "Diagnoser",
    "Diagnosis",
    "GraphClassifier",
    "Model",
    "Representation",
    "Sighting",
    "Trust",
    "alarm_row",
    "calibration_error",
    "window_table",
]
