"""One module per scenario, each with a `run(lab)` that measures, checks the outcome and records.

A scenario that has parts, such as `shop:slow`, is handed the part's name too.
"""
