"""One module per scenario, each with a `run(lab)` that measures, checks the outcome and records."""
