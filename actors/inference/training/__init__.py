"""The training pass: from rows to each site's `x` and `g`."""
