"""Recordings to a fitted model: baselines, scorers, calibration, `adapt`. Start reading at `fit.py`."""
