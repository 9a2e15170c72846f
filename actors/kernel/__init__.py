"""The actor that turns activations into LoRA gradients."""
