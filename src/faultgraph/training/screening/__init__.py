"""Learning which of an asset's readings can be believed, for `train` and `inspect` alike."""
