"""The ways to make a run smaller, gentlest first."""

from collections.abc import Callable, Iterator

from afterturn.pipeline.training.runs.config import revised
from afterturn.pipeline.training.runs.costs import Costs
from afterturn.schemas.runs import RunConfig


def _cache(costs: Costs) -> RunConfig:
    return revised(costs.config, "training", cache_megabytes=costs.cache_megabytes // 2)


def _checkpointing(costs: Costs) -> RunConfig:
    return revised(costs.config, "training", checkpointing=True)


def _batch(costs: Costs) -> RunConfig:
    """Twice the accumulation makes up for it, so that a step sees as many rows."""
    config, training = costs.config, costs.config.training
    if max(costs.order.batch.values()) == 1:
        return config
    tasks = [
        task.model_copy(update={"batch": task.batch and max(task.batch // 2, 1)}) for task in config.tasks
    ]
    config = config.model_copy(update={"tasks": tasks})
    return revised(config, "training", batch=max(training.batch // 2, 1), accumulate=2 * training.accumulate)


def _layers(costs: Costs) -> RunConfig:
    config, depth = costs.config, costs.survey.model.depth
    layers = config.method.chosen_layers
    if config.method.kind == "prefix":
        return config
    if isinstance(layers, list):
        return revised(config, "method", layers=sorted(layer % depth for layer in layers)[len(layers) // 2 :])
    return revised(
        config, "method", layers=max((min(layers, depth) if isinstance(layers, int) else depth) // 2, 1)
    )


def _rank(costs: Costs) -> RunConfig:
    method = costs.config.method
    rank = max(method.rank // 2, 1)
    return revised(
        costs.config, "method", rank=rank, alpha=method.alpha and method.alpha * rank / method.rank
    )


_REMEDIES: dict[str, list[Callable[[Costs], RunConfig]]] = {
    "memory_megabytes": [_batch, _checkpointing, _cache, _layers, _rank],
    "trainable_parameters": [_rank, _layers],
    "latency_ms": [_rank, _layers],
    "batch_seconds": [_batch, _layers, _rank],
    "energy_joules": [_layers, _rank],
}


def for_limit(name: str, costs: Costs) -> Iterator[RunConfig]:
    return (remedy(costs) for remedy in _REMEDIES[name])


def differences(old: RunConfig, new: RunConfig) -> Iterator[str]:
    sections = [("method", old.method, new.method), ("training", old.training, new.training)]
    tasks = [
        (f"task {before.name}", before, after) for before, after in zip(old.tasks, new.tasks, strict=True)
    ]
    for section, before, after in [*sections, *tasks]:
        for name, value in before:
            if getattr(after, name) != value:
                was = old.method.chosen_layers if name == "layers" else value
                yield f"{section}.{name}: {was} to {getattr(after, name)}"
