"""Export and import through the real actors, the client and the commands."""

import asyncio
import contextlib
import json

import mlx_lm
import numpy as np
import pytest

from afterturn.actors.inference.model.loss import log_softmax
from afterturn.pipeline import AfterturnError, InvalidInput, Pipeline
from afterturn.pipeline.export.formats import mlx_adapter, peft_adapter
from afterturn.pipeline.launcher.launcher import Launcher
from afterturn.pipeline.launcher.options import Options
from afterturn.pipeline.launcher.settings import load_config
from afterturn.schemas.lora import LoraSpec, Tensor
from afterturn.schemas.messages.storage import Changed, Import
from afterturn.schemas.versions import BlockState
from benchmarks import llama_cpp
from tests.adapters import described, mlx_logits, random_lora
from tests.support import FACTS, afterturn, as_lessons, eventually

THREE = dict(list(FACTS.items())[:3])
# A tiny model with random weights needs more room than a real one.
ROOMY = {"targets": ["all"], "steps": 60}


@pytest.fixture(scope="module")
def taught(pipeline):
    adapter = pipeline.adapter("exported")
    adapter.teach_many(as_lessons(THREE)).result()
    return adapter


@pytest.fixture
def foreign(tiny_model, tmp_path):
    (folder := tmp_path / "foreign").mkdir()
    model = described(tiny_model())
    mlx_adapter.write(folder, random_lora(model.sites[:14], size=0.05), model)
    return folder


def stock_answers(folder, adapter=None, questions=THREE):
    model, tokenizer = mlx_lm.load(str(folder), adapter_path=adapter and str(adapter))
    turns = ([{"role": "user", "content": question}] for question in questions)
    prompts = (tokenizer.apply_chat_template(each, add_generation_prompt=True) for each in turns)
    return [mlx_lm.generate(model, tokenizer, prompt, max_tokens=24) for prompt in prompts]


def test_stock_mlx_lm_answers_from_a_consolidated_export(taught, tiny_model, tmp_path):
    versions, stages = taught.versions(), []
    exported = taught.export(tmp_path / "a/b", "mlx", on_progress=stages.append, **ROOMY)
    assert stock_answers(tiny_model(), tmp_path / "a/b") == list(THREE.values())
    assert (exported.consolidated, exported.rank, exported.recall, exported.lessons) == (True, 16, 1, 3)
    assert exported.drift.divergence > 0
    assert sorted(path.name for path in (tmp_path / "a/b").iterdir()) == exported.files
    card = (tmp_path / "a/b/README.md").read_text()
    assert str(tiny_model()) in card and "Revision" in card and "Quillhaven" not in card
    assert {each.stage for each in stages} == {"Consolidating", "Measuring"}
    assert taught.versions() == versions


def test_a_merged_folder_answers_alone(taught, tmp_path):
    exported = taught.export(tmp_path, "merged", **ROOMY)
    assert exported.recall == 1 and exported.survived == pytest.approx(1, abs=1e-3)
    assert stock_answers(tmp_path) == list(THREE.values())


@pytest.mark.skipif(not llama_cpp.SERVER, reason=llama_cpp.ABSENT)
def test_llama_cpp_answers_with_q_and_k_adapted(taught, tiny_model, tmp_path):
    taught.export(tmp_path, "gguf", **ROOMY)
    with llama_cpp.serving(tiny_model(), tmp_path / "adapter.gguf") as client:
        assert {question: llama_cpp.answer(client, question)[0] for question in THREE} == THREE


def test_an_export_that_lost_its_lessons_fails_and_reports_what_the_files_do(taught, tiny_model, tmp_path):
    with pytest.raises(AfterturnError, match=r"lost its lessons.*consolidate"):
        taught.export(tmp_path / "a/b", "mlx", consolidate=False)
    assert not list(tmp_path.iterdir())
    exported = taught.export(tmp_path, "mlx", consolidate=False, min_recall=0)
    said = zip(taught.lessons(), stock_answers(tiny_model(), tmp_path), strict=True)
    assert exported.lost == [lesson.id for lesson, text in said if text != lesson.answer]


def test_requantizing_that_erases_an_adapter_fails(launch, tiny_model, tmp_path):
    model, adapter = described(tiny_model("llama-4bit")), launch(model=tiny_model("llama-4bit")).adapter("a")
    peft_adapter.write(tmp_path, random_lora(model.sites, size=0.01), model)
    adapter.import_from(tmp_path)
    with pytest.raises(AfterturnError, match="requantizing erased the adapter"):
        adapter.export(tmp_path / "out", "merged", dtype="quantized")
    assert not (tmp_path / "out").exists()
    assert adapter.export(tmp_path / "out", "merged").survived > 0.99


def test_only_merged_holds_full_fine_tuning(pipeline, tiny_model, tmp_path):
    extras = [Tensor(name="model.layers.1.mlp.up_proj.weight", shape=[160, 64], layer=1)]
    spec = LoraSpec(sites=[], rank=1, scale=1, reach="all", method="full", extras=extras)
    weights = np.random.default_rng(0).standard_normal(spec.size).astype(np.float32) / 8
    state = BlockState(
        spec=spec, weights=weights, first_moment=0 * weights, second_moment=0 * weights, steps=0
    )
    options = Options(home=str(tmp_path / "home"), model=str(tiny_model()), config=load_config({}))
    with contextlib.closing(Launcher(options, print)) as launcher, Pipeline.connect(options.home) as client:
        stored = launcher.core.link.store(Import(adapter="tuned", state=state), Changed)
        asyncio.run_coroutine_threadsafe(stored, launcher.loop).result()
        adapter = client.adapter("tuned")
        adapter.teach_many(as_lessons(THREE)).result()
        with pytest.raises(InvalidInput, match="gguf format cannot hold full fine-tuning"):
            adapter.export(tmp_path / "out", "gguf")
        adapter.export(tmp_path / "out", "merged", **ROOMY)
    assert stock_answers(tmp_path / "out") == list(THREE.values())


def test_teaching_goes_on_from_an_import(adapter, foreign, http, tiny_model, tmp_path):
    def assert_import_answers():
        turns = [{"role": "user", "content": "Hello"}]
        body = {
            "model": adapter.name,
            "messages": turns,
            "max_tokens": 1,
            "logprobs": True,
            "top_logprobs": 5,
        }
        top = http.post("/v1/chat/completions", json=body).json()["choices"][0]["logprobs"]["content"][0]
        prompt = mlx_lm.load(str(tiny_model()))[1].apply_chat_template(turns, add_generation_prompt=True)
        expected = np.sort(log_softmax(mlx_logits(tiny_model(), foreign, prompt)[-1]))[::-1][:5]
        assert [each["logprob"] for each in top["top_logprobs"]] == pytest.approx(expected, abs=1e-3)

    first, *rest = as_lessons(THREE)
    adapter.teach(**first).result()
    assert adapter.import_from(foreign).relearning == 1
    adapter.wait()
    assert_import_answers()
    adapter.teach_many(rest).result()
    assert_import_answers()
    assert {question: adapter.chat(question, learn=False).text for question in THREE} == THREE
    assert adapter.export(tmp_path / "out", "mlx", **ROOMY).rank == 16 + 3
    assert stock_answers(tiny_model(), tmp_path / "out") == list(THREE.values())


def test_refusals_change_nothing(adapter, taught, foreign, home, tmp_path):
    (foreign / "adapters.safetensors").rename(foreign / "adapters.pt")
    with pytest.raises(InvalidInput, match="pickle"):
        adapter.import_from(foreign)
    assert adapter.versions() == []
    for memory, folder, options, said in [
        (adapter, tmp_path / "out", {}, "learned nothing"),
        (taught, foreign, {}, "not empty"),
        (taught, foreign / "adapters.pt/out", {}, "not a folder"),
        (taught, f"{home}/out", {}, "inside the home"),
        (taught, tmp_path / "out", {"targets": ["nose"]}, "matches no projection"),
        (taught, tmp_path / "out", {"dtype": "float16"}, "for the merged format"),
    ]:
        with pytest.raises(InvalidInput, match=said):
            memory.export(folder, "peft", **options)
    assert list(tmp_path.iterdir()) == [foreign]


def test_the_port_reads_and_writes_no_paths(taught, http, foreign, tmp_path):
    for verb, body in {
        "export": {"path": str(tmp_path / "out"), "format": "lessons"},
        "import": {"path": str(foreign)},
    }.items():
        assert http.post(f"/v1/adapters/{taught.name}/{verb}", json=body).status_code == 403
    assert not (tmp_path / "out").exists() and taught.info()["origin"] is None


def test_a_client_that_leaves_ends_its_export(taught, tmp_path):
    def leave(progress):
        if progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        taught.export(tmp_path / "out", "mlx", steps=100_000, on_progress=leave)
    assert eventually(lambda: not (tmp_path / "out").exists())


def test_the_commands_carry_lessons_and_weights_between_adapters(pipeline, adapter, foreign, home, tmp_path):
    def run(*args, name=adapter.name):
        done = afterturn(*args, "--home", home, "--adapter", name, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Imported the mlx adapter" in run("import", "foreign")
    assert "Drift" in run("export", "weights", "--format", "peft")
    assert json.loads(run("import", "weights", "--json", name="copy"))["format"] == "peft"
    dialogue = [{"role": role, "content": "Hello"} for role in ("system", "user", "assistant")]
    adapter.teach_many([*as_lessons(THREE), {"statement": "My dog is called Rex."}, {"messages": dialogue}])
    adapter.forget(adapter.lessons()[0].id)
    assert "4 lessons" in run("export", "text", "--format", "lessons")
    found = json.loads(run("teach", "text/lessons.jsonl", "--dry-run", "--json"))["lessons"]
    assert [{key: value for key, value in each.items() if key != "where"} for each in found] == [
        *as_lessons(THREE)[1:],
        {"statement": "My dog is called Rex."},
        {"messages": dialogue},
    ]
