"""The actor that holds Adam state and is the only writer of weights."""
