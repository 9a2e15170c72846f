"""Settings that make MLX faster on a CPU, and leave a GPU alone."""


def tune() -> None:
    """Call once, after `prepare()` and before a model is loaded."""
    import mlx.core as mx

    from afterturn.actors.inference.model.cpu import exponentials

    if mx.default_device() != mx.cpu:
        return
    # On a CPU, mx.compile runs g++ for each new kernel.
    mx.disable_compile()
    exponentials.install()
