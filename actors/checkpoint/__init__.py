"""The actor that owns the home folder: lessons and versions."""
