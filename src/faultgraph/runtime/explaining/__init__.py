"""Why an alarm was raised, what it wastes, and what to check."""
