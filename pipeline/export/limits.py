"""What each format can hold, and what counts as an export that has lost its lessons."""

from collections.abc import Sequence

from afterturn.pipeline.export import merged
from afterturn.pipeline.export.formats import gguf_adapter
from afterturn.pipeline.export.formats.model import Model
from afterturn.schemas.errors import AfterturnError, InvalidInput
from afterturn.schemas.export import ExportBody, Exported
from afterturn.schemas.lora import LoraSpec

_METHODS = {"bottleneck": "bottleneck adapters", "prefix": "prefix tuning", "full": "full fine-tuning"}
_LEAST_SURVIVED = 0.5
_VLLM_RANK = 16


def check_fits(specs: Sequence[LoraSpec], body: ExportBody, model: Model) -> None:
    for spec in specs:
        if spec.heads:
            raise InvalidInput(f"the {body.format} format cannot hold classification heads")
        if spec.method != "lora" and (spec.method, body.format) != ("full", "merged"):
            cure = ": export it as merged" * (spec.method == "full")
            raise InvalidInput(f"the {body.format} format cannot hold {_METHODS[spec.method]}{cure}")
    sites = [site for spec in specs for site in spec.sites]
    if body.format == "gguf":
        gguf_adapter.check(sites, model)
    if body.format != "mlx":
        model.check_stored_whole(sites, body.format)
    if body.format == "merged" and body.dtype != "quantized":
        merged.check_layout(model)
    if body.dtype == "quantized" and not model.is_quantized:
        raise InvalidInput(f"{model.name} is not quantized, so there is nothing to quantize again")


def check_kept(exported: Exported, body: ExportBody, gated: bool) -> None:
    rounded = exported.survived is not None and exported.survived < _LEAST_SURVIVED
    if not rounded and (exported.recall is None or exported.recall >= body.min_recall):
        return
    if rounded:
        cause = "requantizing" if body.dtype == "quantized" else "rounding the merged weights"
        problem, cure = f"{cause} erased the adapter", "Merge with --dtype float32, or export an adapter"
    else:
        problem = "the export lost its lessons"
        cures = ["raise --steps, --rank or --layers"] * exported.consolidated
        cures += ["let it consolidate them, since they were learned behind a gate"] * (
            gated and not exported.consolidated
        )
        cures += ["merge with --dtype float32"] * (body.format == "merged" and body.dtype != "float32")
        cure = ", or ".join([*cures, f"set --min-recall under {body.min_recall:g}"]).capitalize()
    figures = "; ".join(f"{name.lower()}: {value}" for name, value in exported.figures().items())
    raise AfterturnError(f"{problem}, so nothing was written ({figures}). {cure}")


def notes(exported: Exported, body: ExportBody, model: Model) -> list[str]:
    found = []
    if body.format == "peft" and (exported.rank or 0) > _VLLM_RANK:
        found.append(f"vLLM needs a --max-lora-rank of at least {exported.rank}.")
    if body.format in ("peft", "gguf") and model.is_quantized:
        found.append("It was measured on a base model that MLX quantized, and may fare otherwise on another.")
    if body.format == "merged" and body.dtype != "quantized":
        found.append("Quantizing this model can erase what it learned: check its answers afterwards.")
    return found
