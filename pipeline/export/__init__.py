"""Exporting an adapter: make one always-on LoRA of it, write that, and measure what was written."""
