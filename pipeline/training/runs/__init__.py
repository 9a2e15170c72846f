"""Training runs on data sets.

The client reads the data, plans, calls the callbacks and writes the report. The `run` itself is in the
pipeline, and goes on each time that the client asks for its news.
"""
