"""The base model: loading, the taps in it, its chat template, its caches and the CPU path."""
