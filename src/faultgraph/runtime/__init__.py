"""A fitted model at work: its stages, alarms, explanations and file. Never imports torch.

Start reading at `model.py`, which holds the stages in order. `streams` feeds it rows, and `alarms`
adds up what it answers.
"""
