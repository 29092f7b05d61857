"""Faults generated without a simulator, from real events and what the baselines have learned.

An event's departure from its baseline (`departures`) is laid on another healthy stretch (`transplanting`).
The KG-GAN (`gan`) then corrects the result, so that the `rules` hold at the new operating point.
"""
