"""What has been said of one site, and what people answered: stored once, for daily jobs and the service.

`alarm.py` has the record. `Register` in `state.py` is the stored truth: rows, windows, alarms and their
history. `Watch` in `watch.py` puts a model to work on it.
"""
