"""A fitted model at work: its stages, alarms, explanations and file. Never imports torch.

Start reading at `model.py`, which holds the stages in order. `stream.py` feeds it rows, and `diagnose.py`
whole recordings.
"""
