"""Measuring and merging weights as another runtime would run them."""
