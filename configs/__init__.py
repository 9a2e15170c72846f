"""TOML profiles. `--config NAME` picks one of them."""
