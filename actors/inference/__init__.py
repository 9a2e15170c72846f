"""The actor that holds the base model: it generates, and runs the training pass."""
