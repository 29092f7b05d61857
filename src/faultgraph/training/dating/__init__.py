"""Holding a fault log against the readings: when each event really was, and what its repair changed.

`review` is the way in, and takes these steps:

1. `lines` puts each line of the log on its asset's history.
2. `quick_fit` turns that history into a trace (`traces`): for each block of a window's length, how far each
   signal is from healthy. In `adapt`, `model_trace` has the fitted model do that.
3. `spans` corrects the lines that give a span, and `dates` finds the event of those that give a date. Both
   search the trace for a stretch that stands out (`stretches`).
4. `repairs` finds the lines after which the readings settle elsewhere.
5. `account` tells the user what became of each line.

Once a model is fitted, `settling` moves its baselines to where the readings have settled.
"""
