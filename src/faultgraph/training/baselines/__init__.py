"""Fitting what each asset does when it is well. Start reading at `assets.py`."""
