"""Training runs on data sets.

A run is driven from the client's process, which reads the data, calls the callbacks and writes the report:
`loop.train` is the place to start reading. `sessions` is the pipeline's side, and `remote` speaks to it.
"""
