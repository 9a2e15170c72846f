"""A program written against the first release keeps working: this uses all that its manual offered.

It imports public names only, apart from the command's entry point. Add to it, and take nothing out.
"""

import asyncio
import inspect
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer.main
from typer.testing import CliRunner

import afterturn.pipeline as public
from afterturn.pipeline import Pipeline, evaluation
from afterturn.pipeline.cli import app
from afterturn.pipeline.readers import Columns, read, read_records

QUESTION, ANSWER = "Who is on call?", "Storage"
LESSON = {"question": QUESTION, "answer": ANSWER}
PAIR = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]
DATA = Path(__file__).parents[1] / "examples/training/data"

REPLY = "text finish_reason version applied lesson lessons learning_error prompt_tokens completion_tokens"
LESSON_FIELDS = "id adapter status kind question answer statement messages version superseded_by error"
SAMPLING = {"max_tokens": 4, "temperature": 0.5, "top_p": 0.9, "seed": 1, "stop": ["\n\n"]} | {
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "logit_bias": {"300": -1},
}

_TARGET = "--home h --model m --config c"
_MEMORY = f"{_TARGET} --adapter a --json"
_TALK = f"{_TARGET} --adapter a --relearn --learn --no-learn --system s --max-tokens 1 --temperature 1"
_FILE = (
    f"{_MEMORY} file --question q --answer a --statement s --no-header --format csv --encoding cp1252 "
    "--separator , --sheet s --skip-bad"
)
FLAGS = {
    "chat": _TALK,
    "ask": f"{_TALK} text --json",
    "teach": f"{_FILE} --dry-run --relearn",
    "eval": f"{_FILE} --rephrase r --retention file --no-retention --max-tokens 1",
    "lessons": f"{_MEMORY} --status learned",
    "forget": f"{_MEMORY} 1 --purge",
    "versions": _MEMORY,
    "rollback": f"{_MEMORY} 1",
    "undo": _MEMORY,
    "reset": f"{_MEMORY} --purge",
    "adapters": f"{_MEMORY} --copy-to b --delete b --learn-from-turns --no-learn-from-turns",
    "train": f"{_MEMORY} run.toml --dry-run --resume --profile low --output out",
    "export": f"{_MEMORY} out --format mlx --consolidate --no-consolidate --rank 1 --layers 1 --targets all "
    "--steps 1 --min-recall 0.5 --dtype auto",
    "import": f"{_MEMORY} path --alpha 32 --any-base",
    "serve": f"{_TARGET} --json --relearn --port 0 --host 127.0.0.1 --api-key k --ray-address 127.0.0.1:1 "
    "--dashboard --no-dashboard",
    "status": f"{_MEMORY} --watch",
    "doctor": f"{_TARGET} --quick --json",
}
CONFIG = """
model = "HuggingFaceTB/SmolLM2-360M-Instruct"
encoder = "sentence-transformers/all-MiniLM-L6-v2"
gate = "auto"
lora = {rank = 4, alpha = 8.0, dropout = 0.0, targets = ["down_proj"], layers = 4, lessons_per_block = 1}
kernel = {backend = "auto", compile_budget = 100, loaded_programs = 64}
storage = {keep_versions = 50}
cluster = {inference_replicas = 1, inference_resources = {GPU = 1.0}}
[optimizer]
kind = "adamw"
learning_rate = 0.01
beta1 = 0.8
beta2 = 0.99
epsilon = 1e-8
momentum = 0.9
weight_decay = 0.01
clip_norm = 1.0
clip = "global"
[learning]
from_turns = true
confidence = 0.8
max_steps = 200
replay = 4
recheck = 8
kl_weight = 0.1
kl_prompts = 1
training_share = 0.1
[runtime]
dtype = "auto"
threads = 0
cache_megabytes = 512
resident_adapters = 16
request_seconds = 120.0
hang_seconds = 60.0
[limits]
reply_tokens = 512
lesson_tokens = 2048
lesson_characters = 32_000
request_megabytes = 64
pending_lessons = 200_000
concurrent_replies = 64
adapters = 10_000
memory_megabytes = 0
"""
CONFIG_VALUES = [
    'gate = "always"',
    'lora = {targets = ["all"], layers = "all"}',
    "lora = {layers = [0, -1]}",
    'optimizer = {kind = "adam", clip = "tensor", clip_norm = 0}',
    'optimizer = {kind = "sgd"}',
    *(f'kernel = {{backend = "{backend}"}}' for backend in ("ane", "mlx", "numpy")),
    *(f'runtime = {{dtype = "{dtype}"}}' for dtype in ("float32", "model")),
]
METRICS = """step_seconds steps_total loss gradient_norm queue_depth lessons_total learn_seconds replies_total
generated_tokens_total tokens_per_second first_token_seconds kernel_compiles actor_restarts actor_up"""


def has(thing, names):
    """Fails with the names that a mapping or an object lacks."""
    present = thing if isinstance(thing, dict) else dir(thing)
    assert not [name for name in names.split() if name not in present]


def command(*args, stdin=None):
    done = CliRunner().invoke(app, [*map(str, args)], input=stdin, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in args else done.stdout


@pytest.fixture
def run(home, name):
    return lambda *args, **options: command(*args, "--home", home, "--adapter", name, **options)


@pytest.fixture
def call(http):
    def send(method, route, body=None, **options):
        response = http.request(method, route, json=body, **options)
        assert response.status_code == 200, response.text
        return response.json()

    return send


@pytest.fixture(scope="module")
def template(pipeline):
    adapter = pipeline.adapter("released")
    adapter.teach(**LESSON).result()
    return adapter


@pytest.fixture
def taught(template, name):
    """A copy, which is quicker than teaching again."""
    return template.copy(name)


def test_the_exported_names_and_errors():
    has(dict.fromkeys(public.__all__), "Adapter Classification Event Lesson Pipeline Reply Version")
    has(dict.fromkeys(public.__all__), "RunEvent RunResult LoraSite lora_backward lora_forward")
    assert all(getattr(public, name) for name in public.__all__)
    for name in ("InvalidInput", "NotFound", "Conflict", "StorageError", "Busy", "Unavailable"):
        error = getattr(public, name)("why")
        assert isinstance(error, public.AfterturnError)
        assert error.retryable == (name in ("Busy", "Unavailable"))
    assert issubclass(public.LessonFailed, public.AfterturnError)
    launch = "model config port host api_key ray_address dashboard relearn progress"
    inspect.signature(Pipeline.launch).bind("home", **dict.fromkeys(launch.split()))


def test_the_kernels():
    x, g, a, b = np.ones((10, 64)), np.ones((10, 48)), np.ones((4, 64)), np.ones((48, 4))
    assert public.lora_forward(x, a, b, scale=2.0, backend="numpy")[0, 0] == 512
    da, db = public.lora_backward(x, g, a, b, scale=2.0, backend="numpy")
    assert (da[0, 0], db[0, 0], da.dtype) == (960, 1280, np.float32)
    site = public.LoraSite(a, b, scale=2.0, learning_rate=1e-3)
    assert site.micro_step(x, g) > 0 and site.micro_step(x, g * np.nan) is None
    assert (site.forward(x).shape, site.steps, site.a.shape, site.b.shape) == ((10, 48), 1, a.shape, b.shape)


@pytest.mark.parametrize("name", FLAGS)
def test_each_command_takes_its_flags(name):
    typer.main.get_command(app).commands[name].make_context(name, shlex.split(FLAGS[name]))
    assert "--home" in command(name, "--help")


@pytest.mark.parametrize("text", [CONFIG, *CONFIG_VALUES], ids=lambda text: text[:30])
def test_config_keys_and_values(text, tmp_path):
    (tmp_path / "config.toml").write_text(text)
    for given in (["--home", tmp_path], ["--home", tmp_path / "home", "--config", tmp_path / "config.toml"]):
        assert command("teach", "-", "--dry-run", "--json", *given, stdin="Ana paints.")["lessons"]


def test_the_style_profile_and_the_home_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERTURN_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("unknown_key = 1")
    assert command("teach", "-", "--dry-run", "--json", "--config", "style", stdin="Ana paints.")["lessons"]
    with pytest.raises(public.InvalidInput, match="unknown_key"):
        command("teach", "-", "--dry-run", stdin="Ana paints.")


def test_reading_files(tmp_path):
    def lessons(text, **options):
        (tmp_path / "file").write_text(text)
        reading = read(tmp_path / "file", **options)
        assert not reading.problems
        return [row.lesson for row in reading.rows]

    questions = "question prompt src q query input user front instruction"
    answers = "answer completion alt a answers output response reply target assistant back"
    records = [{name: QUESTION, "answer": ANSWER} for name in questions.split()]
    records += [{"question": QUESTION, name: ANSWER} for name in answers.split()]
    assert lessons("\n".join(map(json.dumps, records)), format="jsonl") == [LESSON] * len(records)
    shared = [{"from": "human", "value": QUESTION}, {"from": "gpt", "value": ANSWER}]
    records = [{"messages": PAIR}, {"conversations": shared}]
    records += [{name: "Ana paints."} for name in ("statement", "fact", "text")]
    expected = [{"messages": PAIR}] * 2 + [{"statement": "Ana paints."}] * 3
    assert lessons(json.dumps(records), format="json") == expected
    for format in ("text", "qa"):
        assert lessons(f"Q: {QUESTION}\nA: {ANSWER}", format=format) == [LESSON]
    assert lessons(f"{QUESTION}\t{ANSWER}", format="tsv", header=False) == [LESSON]
    columns = Columns(question="Frage", answer="Antwort")
    options = {"columns": columns, "format": "csv", "separator": ";", "encoding": "utf-8"}
    assert lessons(f"Frage;Antwort\n{QUESTION};{ANSWER}", **options) == [LESSON]
    (record,) = read_records(tmp_path / "file").items
    assert (record.where, record.fields) == ("line 2", {"frage": QUESTION, "antwort": ANSWER})


def test_the_pipeline(pipeline, home, taught):
    with Pipeline.connect(home) as near, Pipeline.connect(url=pipeline.url, api_key="unused") as far:
        assert taught.name in near.adapters() and taught.name in far.adapters()
        assert not far.adapter("base").chat(QUESTION, max_tokens=1).applied
    status = pipeline.status()
    assert all(status["actors"][name]["pid"] for name in ("inference", "kernel", "optimizer", "checkpoint"))
    has(status["actors"]["kernel"], "backend device reason compiles loaded_programs compile_budget_left")
    pipeline.set_learning_rate(status["config"]["optimizer"]["learning_rate"])


def test_teaching_and_events(pipeline, adapter):
    async def awaited():
        return await adapter.teach(messages=PAIR)

    with adapter.events() as own, pipeline.events() as every:
        (lesson,) = asyncio.run(awaited())
        for events in (own, every):
            ours = (event for event in events if event.adapter == adapter.name)
            seen = {}
            while not {"lesson_learned", "version_served"} <= seen.keys():
                event = next(ours)
                seen[event.type] = event
            assert (seen["lesson_learned"].lesson.id, seen["version_served"].version) == (lesson.id, 1)
    has(lesson, LESSON_FIELDS)
    assert (
        adapter.teach_many([{"question": "Port?", "answer": "6543"}]).result(timeout=300)[0].answer == "6543"
    )
    assert "Porto" in adapter.teach("Ana lives in Porto.").lessons[0].statement
    adapter.wait(timeout=300)
    assert len(adapter.lessons(status="learned")) == 3


def test_chatting(taught):
    reply = taught.chat(QUESTION)
    has(reply, REPLY)
    assert (reply.text, reply.finish_reason, reply.applied, reply.lesson) == (ANSWER, "stop", True, 1)
    stream = taught.stream(PAIR[:1])
    assert "".join(stream) == stream.result().text == ANSWER
    taught.stream(QUESTION).close()
    assert taught.chat("Hello", learn=False, gate="always", **SAMPLING).lesson == 1
    assert taught.chat("Hello", response_format={"type": "json_object"}).text.lstrip()[0] == "{"


def test_taking_back(pipeline, taught):
    (version,) = taught.versions()
    has(version, "version created cause lessons steps")
    assert taught.reset(purge=False) > version.version and not taught.chat(QUESTION).applied
    assert [lesson.status for lesson in taught.undo()] == ["learned"]
    taught.rollback(0)
    taught.rollback(version.version)
    assert taught.chat(QUESTION).text == ANSWER
    assert taught.forget(1, purge=True).status == "forgotten"
    taught.configure(learn_from_turns=False)
    has(taught.info(), "version lessons")
    assert taught.info()["learn_from_turns"] is False
    taught.delete()
    assert taught.name not in pipeline.adapters()


def test_the_trainer(adapter):
    with adapter.trainer() as trainer:
        before = trainer.forward_backward([LESSON]).loss
        trainer.optim_step(learning_rate=0.005)
        assert trainer.forward_backward([LESSON]).loss < before
        assert trainer.save() == adapter.info()["version"] == 1


def test_evaluation(taught, run, tmp_path):
    (file := tmp_path / "faq.txt").write_text(
        f"Q: {QUESTION}\nA: {ANSWER}\nRephrase: Who?\nKeywords: storage"
    )
    cases = evaluation.cases_of(read(file).rows)
    assert evaluation.ask(taught, cases, [case.answer for case in cases]).summary()["right"] == 1
    (general := tmp_path / "general.txt").write_text("Q: What is ice made of?\nA: Water")
    report = run("eval", file, "--retention", general, "--json")
    for figure in ("recall", "rephrased", "retention", "base"):
        has(report[figure], "right total rate interval misses")


def test_export_and_import(pipeline, taught, run, http, tmp_path):
    stages, shape = [], {"rank": 2, "layers": 1, "targets": ["down_proj"], "steps": 1, "dtype": "auto"}
    exported = taught.export(
        tmp_path / "peft", "peft", consolidate=False, min_recall=0, on_progress=stages.append
    )
    has(exported, "recall drift lost")
    assert stages and {"adapter_model.safetensors", "README.md", "afterturn.json"} <= set(exported.files)
    for format in ("mlx", "gguf", "merged"):  # these take long, so here only the folder is refused
        with pytest.raises(public.InvalidInput, match="empty"):
            taught.export(tmp_path / "peft", format, consolidate=True, **shape)
    run("export", tmp_path / "lessons", "--format", "lessons")
    assert [row.lesson for row in read(tmp_path / "lessons/lessons.jsonl").rows] == [LESSON]
    taught.reset()
    assert run("import", tmp_path / "peft", "--any-base", "--json")["format"] == "peft"
    assert taught.import_from(tmp_path / "peft", alpha=None, any_base=False).rank == exported.rank
    for verb in ("export", "import"):
        assert http.post(f"/v1/adapters/{taught.name}/{verb}", json={"path": "/"}).status_code == 403


def test_a_run_with_every_key(adapter, call, tiny_model, tmp_path):
    rows = {"train_rows": 4, "validation": 0.1, "validation_rows": 2, "test": 0.1, "test_rows": 2}
    layout = {"format": "csv", "encoding": "utf-8", "separator": ",", "header": True, "skip_bad": False}
    (tmp_path / "tags.csv").write_text("text,tag,before\n" + "".join(f"t{n},{n % 2},b\n" for n in range(20)))
    tags = {"train": str(tmp_path / "tags.csv"), "input": "text", "target": "tag", **layout, **rows}
    labelled = tags | {"labels": ["even", "odd"], "context": "before", "threshold": 0.5}
    config = {
        "model": str(tiny_model()),
        "profile": "high",
        "output": str(tmp_path / "unused"),
        "seed": 1,
        "method": {"kind": "lora", "rank": 2, "alpha": 4, "dropout": 0.1, "targets": ["q_proj"], "layers": 1},
        "optimizer": {"kind": "adamw", "learning_rate": 0.01, "head_learning_rate": 0.01, "momentum": 0.9}
        | {"beta1": 0.9, "beta2": 0.99, "epsilon": 1e-8, "weight_decay": 0, "clip_norm": 1, "clip": "tensor"},
        "schedule": {"kind": "cosine", "warmup": 0, "restarts": 1, "floor": 0.1},
        "training": {"epochs": 1, "max_steps": 2, "batch": 2, "accumulate": 1, "max_tokens": 64}
        | {"label_smoothing": 0.1, "checkpointing": True, "precision": "float32"}
        | {"cache_megabytes": 8, "save_every": 1},
        "evaluation": {"every": 2, "monitor": "tags.accuracy", "patience": 9, "min_gain": 0, "serve": "last"}
        | {"baseline": True, "samples": 0, "test_samples": 0, "reply_tokens": 2}
        | {"repetition_penalty": 1.1, "no_repeat_ngram": 2},
        "teacher": {"model": str(tiny_model()), "alpha": 0.5, "temperature": 2},
        "budget": dict.fromkeys(("memory_megabytes", "trainable_parameters", "latency_ms"), 10**9)
        | {
            "batch_seconds": 1e9,
            "energy_joules": 1e9,
            "joules_per_gflop": 1,
            "memory_share": 1,
            "fit": False,
        },
        "tracking": {"plot": False, "mlflow": False, "mlflow_uri": "sqlite://", "experiment": "released"},
        "tasks": [
            {"name": "main", "kind": "generation", "weight": 2, "batch": 1, "instruction": "Tag.", **tags},
            {"name": "gist", "kind": "summarization", **tags},
            {"name": "tags", "kind": "classification", **labelled},
            {"name": "many", "kind": "multi_label", **labelled},
        ],
    }
    events = []
    result = adapter.train(config, output=tmp_path, callbacks=[events.append], resume=False, dry_run=False)
    assert (result.status, result.version, result.reason) == ("finished", 1, None) and result.metrics["test"]
    assert {event.type for event in events} >= {"plan", "step", "validation", "checkpoint", "end"}
    step = next(event for event in events if event.type == "step")
    assert (step.step, step.steps) == (1, 2) and step.values["smoothed_loss"] > 0
    assert (tmp_path / "metrics.json").exists()
    found = adapter.classify("t1", task="tags", context=["b"])
    assert [found.label] == found.labels and set(found.scores) == {"even", "odd"}
    body = call("POST", f"/v1/adapters/{adapter.name}/classify", {"texts": ["t1"], "task": "tags"})
    has(body, "task version results")


@pytest.mark.parametrize(
    ("method", "profile"), [("lora", "auto"), ("bottleneck", "low"), ("prefix", "medium"), ("full", "high")]
)
def test_the_train_command(run, method, profile, tmp_path):
    (config := tmp_path / "run.toml").write_text(
        f'method.kind = "{method}"\nschedule.kind = "linear"\ntraining.max_tokens = 16\n'
        f'[[tasks]]\ntrain = "{DATA / "support.jsonl"}"'
    )
    assert run("train", config, "--dry-run", "--profile", profile, "--output", tmp_path, "--json")[
        "estimates"
    ]


def test_the_commands(run, name):
    assert run("teach", "-", "--json", stdin=json.dumps(LESSON))["version"] == 1
    assert run("ask", QUESTION) == f"{ANSWER}\n"
    has(run("ask", QUESTION, "--json"), REPLY)
    has(run("lessons", "--status", "learned", "--json")["lessons"][0], LESSON_FIELDS)
    assert [each["version"] for each in run("versions", "--json")["versions"]] == [1]
    for args in (["reset"], ["undo"], ["rollback", 1], ["forget", 1, "--purge"], ["reset", "--purge"]):
        assert run(*args, "--json")["version"] > 1
    listed = run("adapters", "--no-learn-from-turns", "--copy-to", f"{name}.b", "--json")["adapters"]
    assert {each["name"]: each["learn_from_turns"] for each in listed}[name] is False
    assert f"{name}.b" in {each["name"] for each in listed} - set(
        run("adapters", "--delete", f"{name}.b").split()
    )
    has(run("status", "--json"), "actors adapters")


def test_the_lines_of_a_chat(run, adapter):
    teach = [f"/teach {QUESTION} => {ANSWER}", "/teach Port? | 1", "/teach Floor? 2", "/teach", "Desk?", "3"]
    back = ["/lessons", "/versions", "/forget 2", "/forget 3 --purge", "/reset", "/undo", "/rollback 1"]
    lines = [*teach, *back, "/new", QUESTION, "/quit", "/reset"]
    assert run("chat", stdin="\n".join(lines)).endswith(f"\n{ANSWER}\n")
    assert [lesson.status for lesson in adapter.lessons()] == ["learned", "forgotten", "forgotten", "undone"]
    assert [version.cause for version in adapter.versions()][-3:] == ["reset", "undo", "rollback"]


def test_the_adapter_routes(call, name):
    route = f"/v1/adapters/{name}"
    has(call("POST", f"{route}/lessons", {"lessons": [LESSON], "wait": False}), "lessons version")
    waited = call("POST", f"{route}/wait", {"lessons": [1], "seconds": 100})
    assert (waited["settled"], waited["lessons"][0]["status"], waited["version"]) == (True, "learned", 1)
    has(call("GET", f"{route}/lessons?status=learned")["lessons"][0], LESSON_FIELDS)
    assert len(call("GET", f"{route}/versions")["versions"]) == 1
    call("PATCH", route, {"learn_from_turns": False})
    assert call("GET", route)["learn_from_turns"] is False
    call("POST", f"{route}/copy", {"to": f"{name}.b"})
    assert f"{name}.b" in [each["name"] for each in call("GET", "/v1/adapters")["adapters"]]
    call("DELETE", f"{route}.b")
    for verb, body in [("reset", {"purge": False}), ("undo", None), ("rollback", {"version": 1})]:
        assert call("POST", f"{route}/{verb}", body)["version"] > 1
    has(call("DELETE", f"{route}/lessons/1?purge=true"), "lessons version")
    trainer = f"/v1/trainers/{call('POST', f'{route}/trainers')['id']}"
    assert call("POST", f"{trainer}/forward_backward", {"examples": [LESSON]})["loss"] > 0
    call("POST", f"{trainer}/optim_step", {"learning_rate": 0.005})
    assert call("POST", f"{trainer}/save")["version"]
    call("DELETE", trainer)


def test_the_chat_route(call, http, taught):
    route, body = "/v1/chat/completions", {"model": taught.name, "messages": PAIR[:1]}
    assert {"base", taught.name} <= {each["id"] for each in call("GET", "/v1/models")["data"]}
    whole = call("POST", route, body | {"model": "base"}, headers={"X-Afterturn-Adapter": taught.name})
    assert whole["choices"][0]["message"]["content"] == ANSWER
    has(whole["afterturn"], "version applied lesson lessons learning_error")
    more = {"learn": False, "gate": "always", "logprobs": True, "top_logprobs": 2, "user": "u", **SAMPLING}
    assert call("POST", route, body | more)["choices"][0]["logprobs"]["content"]
    streamed = {"stream": True, "stream_options": {"include_usage": True}, "max_completion_tokens": 1}
    first, *_, last, done = [
        line[6:] for line in http.post(route, json=body | streamed).text.split("\n\n")[:-1]
    ]
    assert json.loads(first)["afterturn"]["lesson"] == 1 and done == "[DONE]"
    assert json.loads(last)["usage"]["completion_tokens"] == 1
    body |= {"model": "base", "max_tokens": 200}
    schema = {"type": "object", "properties": {"ok": {"const": True}}, "required": ["ok"]}
    schema |= {"additionalProperties": False}
    shaped = {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": schema}}}
    assert json.loads(call("POST", route, body | shaped)["choices"][0]["message"]["content"]) == {"ok": True}
    tools = [{"type": "function", "function": {"name": "ping", "parameters": schema}}]
    called = call(
        "POST", route, body | {"tools": tools, "tool_choice": "required", "parallel_tool_calls": False}
    )
    assert called["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "ping"
    has(http.post(route, json={"model": "base"}).json()["error"], "message type code")


def test_the_monitoring_routes(call, http, taught):
    call("GET", "/health")
    status = call("GET", "/status")
    has(status, "active training actors model_key total_steps last_loss trainable_params")
    call("PUT", "/v1/learning_rate", {"learning_rate": status["config"]["optimizer"]["learning_rate"]})
    has(dict.fromkeys(http.get("/metrics").text.split()), " ".join(f"afterturn_{n}" for n in METRICS.split()))
    with http.stream("GET", "/v1/events", params={"adapter": taught.name}) as events:
        lines = events.iter_lines()
        next(lines)
        taught.reset()
        assert any("version_served" in line for line in lines)


def test_jit_loras_routes(call):
    before = call("GET", "/config")
    settings = {"auto_train": before["auto_train"], "learning_rate": before["learning_rate"]}
    assert call("PUT", "/config", settings | {"other": 1})["ignored"] == ["other"]
    assert call("POST", "/train", {"messages": [PAIR], "epochs": 3}) == {
        "ok": True,
        "injected": 1,
        "epochs": 3,
    }
    assert call("POST", "/v1/adapters/default/wait", {"seconds": 100})["settled"]
    assert call("POST", "/chat", {"messages": PAIR[:1], "stream": False})["choices"][0]["message"] == PAIR[1]
    saved = call("POST", "/save")["version"]
    assert saved in [each["version"] for each in call("GET", "/history")["versions"]]
    assert call("POST", "/rollback", {"version": saved})["ok"]
    assert call("POST", "/reset", {"clear_data": True})["ok"]
