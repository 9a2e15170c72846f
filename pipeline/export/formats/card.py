"""What goes beside exported weights: a model card for people, and the same facts for `import`."""

from pathlib import Path

import orjson

from afterturn.pipeline.export.formats import files
from afterturn.pipeline.export.formats.model import Model
from afterturn.schemas.export import Exported

_FACTS = "afterturn.json"
_USAGE = {
    "mlx": 'mlx_lm.generate --model {base} --adapter-path . --prompt "..."',
    "peft": 'PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("{base}"), ".")',
    "gguf": "llama-cli --model BASE.gguf --lora adapter.gguf",
    "merged": 'AutoModelForCausalLM.from_pretrained(".")',
}
_LIBRARIES = {"mlx": "mlx", "peft": "peft", "gguf": "gguf", "merged": "transformers"}


def write(folder: Path, exported: Exported, model: Model) -> None:
    """Neither file has a lesson's text."""
    fingerprint = model.identity.fingerprint
    files.write_json(
        folder / _FACTS, exported.model_dump(exclude={"path", "files"}) | {"fingerprint": fingerprint}
    )
    format = "mlx" if exported.format == "merged" and model.is_quantized else exported.format
    header = {"library_name": _LIBRARIES[format], "pipeline_tag": "text-generation"}
    if not Path(model.name).is_absolute():  # the hub refuses a card whose base is a folder
        header["base_model"] = model.name
        header["base_model_relation"] = "finetune" if exported.format == "merged" else "adapter"
    facts = {
        "Base model": f"`{model.name}`",
        "Revision": f"`{model.revision}`" if model.revision else "none: the base is a local folder",
        "Fingerprint of its weights": f"`{fingerprint}`",
        "Lessons": str(exported.lessons),
        **exported.figures(),
    }
    usage = _USAGE[exported.format].format(base=model.name)
    if exported.format == "peft" and "text_config" in model.config:  # its keys are the whole model's
        usage = usage.replace("AutoModelForCausalLM", "AutoModelForImageTextToText")
    lines = [
        "---",
        *(f"{key}: {orjson.dumps(value).decode()}" for key, value in header.items()),
        "---\n",
        f"# {exported.adapter}\n",
        f"Version {exported.version} of an afterturn adapter, in the {exported.format} format. It is always "
        "on, and the figures were measured that way. The base model's licence applies.\n",
        "| | |\n|---|---|",
        *(f"| {key} | {value} |" for key, value in facts.items()),
        f"\n```\n{'mlx_lm.generate --model .' if format != exported.format else usage}\n```",
        *(f"\n{note}" for note in exported.notes),
    ]
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


def fingerprint_in(folder: Path) -> str | None:
    """The base model's, if afterturn exported this folder."""
    found = files.read_json(folder / _FACTS).get("fingerprint") if (folder / _FACTS).exists() else None
    return found and str(found)
