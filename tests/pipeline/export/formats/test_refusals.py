"""What `import` reads and refuses, and what a format cannot hold."""

import json
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from afterturn.pipeline.export.formats import mlx_adapter, peft_adapter, recognition
from afterturn.pipeline.export.formats.model import Model
from afterturn.pipeline.export.limits import check_fits
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.export import ExportBody
from afterturn.schemas.lora import Head, LoraSpec
from afterturn.schemas.versions import ModelIdentity
from tests.adapters import assert_same, described, our_logits, random_lora

FORMATS = {"mlx": mlx_adapter, "peft": peft_adapter}


@pytest.fixture
def model(tiny_model):
    return described(tiny_model())


@pytest.fixture
def written(model, tmp_path):
    def write(format, edit_tensors=lambda tensors: None, **settings):
        FORMATS[format].write(tmp_path, random_lora(model.sites[-14:]), model)
        config, path = tmp_path / "adapter_config.json", tmp_path / FORMATS[format].TENSORS
        config.write_text(json.dumps(json.loads(config.read_text()) | settings))
        edit_tensors(tensors := load_file(path))
        save_file(tensors, path)
        return path

    return write


def refusal(path, model, **options):
    with pytest.raises(InvalidInput) as caught:
        recognition.read(path, model, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("format", "settings", "said"),
    [
        ("mlx", {"fine_tune_type": "dora"}, "unsupported variant: DoRA"),
        ("mlx", {"fine_tune_type": "full"}, "unsupported variant: full fine-tuning"),
        ("mlx", {"model": "mlx-community/Other-1B"}, "wrong base model: the adapter was made for mlx-c"),
        ("mlx", {"num_layers": 3}, "missing tensors: model.layers.1."),
        ("mlx", {"num_layers": 1}, "does not target model.layers.2."),
        ("mlx", {"lora_parameters": {"rank": 3, "alpha": 8}}, "lora_parameters.scale: Field required"),
        ("mlx", {"lora_parameters": {"rank": 3, "scale": 0}}, "changes nothing"),
        ("peft", {"use_dora": True}, "unsupported variant: DoRA"),
        ("peft", {"peft_type": "PREFIX_TUNING"}, "unsupported variant: PREFIX_TUNING"),
        ("peft", {"modules_to_save": ["lm_head"]}, "modules_to_save"),
        ("peft", {"bias": "all"}, "trained biases"),
        ("peft", {"task_type": "SEQ_CLS"}, "SEQ_CLS"),
        ("peft", {"init_lora_weights": "pissa_niter_4"}, "changes the base model's weights"),
        ("peft", {"base_model_name_or_path": "Qwen/Qwen3-0.6B"}, "wrong base model"),
        ("peft", {"r": 8}, "wrong shapes at model.layers.2.mlp.down_proj"),
        ("peft", {"lora_alpha": float("inf")}, "lora_alpha"),
        ("peft", {"target_modules": "(q"}, "no regular expression"),
    ],
)
def test_settings_are_refused_by_name(format, settings, said, written, model):
    assert said in refusal(written(format, **settings).parent, model)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda tensors, name: tensors.pop(name), "missing tensors: model.layers.2.mlp.down_proj"),
        (lambda tensors, name: tensors.update({name: tensors[name].T.copy()}), "wrong shapes"),
        (lambda tensors, name: tensors.update({name: tensors[name] * np.nan}), "not all finite"),
        (lambda tensors, name: tensors.update({name: tensors[name].astype(np.int8)}), "type I8"),
        (lambda tensors, name: tensors.update({name.replace(".2.", ".9."): tensors[name]}), "no projection"),
        (lambda tensors, name: tensors.update({f"{name}.m": tensors[name]}), "no part of a plain LoRA"),
    ],
)
def test_tensors_are_refused_by_name(format, edit, said, written, model):
    assert said in refusal(written(format, lambda tensors: edit(tensors, min(tensors))).parent, model)


def test_pickles_and_broken_files_are_refused(written, model, tmp_path):
    path = written("peft")
    path.write_bytes(path.read_bytes()[:-9])
    assert "cut short" in refusal(tmp_path, model)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(tmp_path, model)
    with zipfile.ZipFile(path, "w") as archive:  # as torch.save writes
        archive.writestr("data.pkl", b"\x80\x02N.")
    assert "is a pickle" in refusal(tmp_path, model)
    renamed = path.rename(tmp_path / "adapter_model.bin")
    assert all("adapter_model.bin is a pickle" in refusal(each, model) for each in (tmp_path, renamed))
    assert "no file or folder" in refusal(tmp_path / "absent", model)
    assert "whole model" in refusal(model.folder, model)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_is_read(encoding, written, model, tmp_path):
    config = written("peft").with_name("adapter_config.json")
    before = recognition.read(tmp_path, model).weights
    config.write_text(config.read_text().replace(",", ",\r\n"), encoding)
    assert np.array_equal(recognition.read(config, model).weights.values, before.values)


def test_a_base_is_told_by_its_weights_or_else_its_name(written, model, tiny_model):
    other = written("mlx", model=str(tiny_model("qwen3")))
    assert "wrong base model" in refusal(other, model)
    assert recognition.read(other, model, any_base=True).format == "mlx"
    assert "names no base model" in recognition.read(written("mlx", model=None), model).notes[0]
    hosted = Model(ModelIdentity(name="Org/Tiny-1B", fingerprint=""), model.folder, model.sites)
    for name in ("mirror/tiny-1b", "C:\\models\\Tiny-1B\\", "/cache/models--Org--Tiny-1B/snapshots/0a1b"):
        assert hosted.is_called(name)
    assert not hosted.is_called("Org/Tiny-1B-Instruct")


def test_jit_lora_folders(tiny_model, tmp_path):
    folder, model = tiny_model("qwen2"), described(tiny_model("qwen2"))
    lora = random_lora([site for site in model.sites if site.name.endswith("q_proj")], rank=4, scale=8)

    def save(target):
        (tmp_path / target).mkdir()
        for site, a, b in lora.spec.pairs(lora.values):
            np.save(tmp_path / target / f"A_{site.layer:03}.npy", a)
            np.save(tmp_path / target / f"B_{site.layer:03}.npy", b)
        about = {"n_layers": 4, "dim": 64, "rank": 4, "targets": [target], "last_loss": float("inf")}
        (tmp_path / "adapter_meta.json").write_text(json.dumps(about))

    save("q_proj")
    found = recognition.read(tmp_path, model)
    assert found.format == "jit-lora"
    assert_same(our_logits(folder, found.weights), our_logits(folder, lora), our_logits(folder))
    assert recognition.read(tmp_path, model, alpha=8).weights.spec.scale == 2
    assert "has 4 layers" in refusal(tmp_path, described(tiny_model("gemma4")))
    np.save(tmp_path / "q_proj/B_002.npy", np.array([{}]), allow_pickle=True)
    assert "B_002.npy: it is a pickle" in refusal(tmp_path, model)
    (tmp_path / "q_proj/B_002.npy").unlink()
    assert "missing tensors" in refusal(tmp_path, model)
    save("v_proj")  # jit-lora takes it for square, and with shared heads it is not
    assert "wrong shapes at model.layers.0.self_attn.v_proj" in refusal(tmp_path, model)


@pytest.mark.parametrize(
    ("kind", "format", "spec", "said"),
    [
        ("llama", "peft", {"method": "full"}, "cannot hold full fine-tuning: export it as merged"),
        ("llama", "merged", {"method": "prefix"}, "cannot hold prefix tuning"),
        ("llama", "mlx", {"method": "bottleneck"}, "cannot hold bottleneck adapters"),
        ("llama", "mlx", {"heads": [Head(name="task", labels=["a"])]}, "classification heads"),
        ("gemma4", "gguf", {}, "the gemma4_text architecture"),
        ("qwen3_5", "gguf", {}, "linear_attn"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(kind, format, spec, said, tiny_model):
    model = described(tiny_model(kind))
    specs = [LoraSpec(sites=[] if spec else model.sites, rank=1, scale=1, reach="all", **spec)]
    with pytest.raises(InvalidInput, match=said):
        check_fits(specs, ExportBody(path="/out", format=format), model)
