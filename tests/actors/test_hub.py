import json

import httpx
import huggingface_hub
import pytest
from huggingface_hub.errors import GatedRepoError

from afterturn.actors import hub
from afterturn.schemas.errors import InvalidInput

QWEN = [f"model.safetensors-0000{number}-of-00002.safetensors" for number in (1, 2)]
FROM_ZERO = [f"model-0000{number}-of-00002.safetensors" for number in (0, 1, 2)]


def model_with(folder, files, index=()):
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", *files):
        (folder / name).touch()
    if index:
        (folder / "model.safetensors.index.json").write_text(
            json.dumps({"weight_map": {each: each for each in index}})
        )
    return folder


@pytest.mark.parametrize(("shards", "index"), [(QWEN, ()), (QWEN, QWEN), (FROM_ZERO, FROM_ZERO)])
def test_a_model_that_lacks_a_shard_is_refused_or_downloaded_again(tmp_path, monkeypatch, shards, index):
    model_with(tmp_path, shards[1:], index)
    with pytest.raises(InvalidInput, match=f"lacks {shards[0]}"):
        hub.locate(str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda _, file: str(tmp_path / file))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda _: [*shards, "config.json"])
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, file: model_with(tmp_path, [file]) / file
    )
    assert (hub.locate("some/model") / shards[0]).exists()
    monkeypatch.setattr(huggingface_hub, "list_repo_files", None)
    assert hub.locate("some/model") == tmp_path


def test_the_stale_index_of_a_converted_model_is_no_fault(tmp_path):
    assert hub.locate(str(model_with(tmp_path, ["model.safetensors"], QWEN))) == tmp_path


def test_a_gated_model_says_how_to_get_in(monkeypatch):
    def refuse(*_):
        response = httpx.Response(401, request=httpx.Request("GET", "http://127.0.0.1/"))
        raise GatedRepoError("401 Client Error.\n\nCannot access gated repo", response=response)

    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda _: ["config.json"])
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(InvalidInput, match=r"some/model is gated: accept its terms.*hf auth login"):
        hub.locate("some/model")
