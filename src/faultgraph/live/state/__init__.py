"""What the service keeps, in one SQLite file: rows, windows, alarms, verdicts and each stream's memory."""
