"""Training the scorers on real and generated examples. Start reading at `scorers.py`."""
