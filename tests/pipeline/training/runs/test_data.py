"""From a config and its files to batches and figures. No pipeline runs."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterturn.pipeline.training.runs import data, scores
from afterturn.pipeline.training.runs.config import Written
from afterturn.pipeline.training.runs.order import Order
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import Head
from afterturn.schemas.runs import RunConfig


@pytest.fixture
def load(tmp_path):
    def task(name, text, **settings):
        (tmp_path / name).write_text(text)
        written = Written({"tasks": [{"train": name, "validation": 0.0} | settings]}, tmp_path, "run")
        return data.load(written.config.tasks[0], written, seed=0)

    return task


def labelled(task):
    return {item.sample.prompt[-1].content: item.sample.labels for item in task.splits["train"]}


def test_labels_are_names_numbers_lists_or_shares(load, tmp_path):
    (tmp_path / "names.txt").write_text("Very glad\nsad\ncalm")
    text = "one\t0,2\tx\ntwo\tsad\ty\nthree\t\tz\n"
    several = load("a.tsv", text, kind="multi_label", header=False, labels="names.txt")
    assert labelled(several) == {"one": [1, 0, 1], "two": [0, 1, 0], "three": [0, 0, 0]}
    lines = '{"Text": "one", "label": {"Very glad": 3, "sad": 1}}\n{"Text": "two", "label": "Very glad"}\n'
    soft = load("a.jsonl", lines, kind="classification")
    assert (soft.labels, labelled(soft)) == (["Very glad", "sad"], {"one": [0.75, 0.25], "two": [1, 0]})


def test_context_comes_before_the_message(load):
    lines = (
        '{"text": "b", "label": 1, "before": [{"role": "user", "content": "a"}]}\n{"text": "c", "label": 0}'
    )
    task = load("a.jsonl", lines, kind="classification", context="before")
    assert sorted([turn.content for turn in item.sample.prompt] for item in task.splits["train"]) == [
        ["a", "b"],
        ["c"],
    ]


def test_generation_reads_lessons_and_summaries_read_lists(load):
    turns = ", ".join(f'{{"role": "{role}", "content": "{role}"}}' for role in ["user", "assistant"] * 2)
    task = load("a.jsonl", f'{{"messages": [{turns}]}}\n{{"text": "Plain words."}}')
    assert sorted(len(item.sample.prompt) for item in task.splits["train"]) == [0, 1, 3]
    line = '{"source": ["One.", "Two."], "target": ["x", "y"]}'
    [item] = load("b.jsonl", line, kind="summarization").splits["train"]
    assert (item.sample.prompt[0].content[-10:], item.sample.answer, item.references) == (
        "\nOne. Two.",
        "x",
        ["x", "y"],
    )


def test_splits_are_disjoint_and_seeded(load):
    text = "text,label\n" + "".join(f"row {n},{n % 3}\n" for n in range(50))
    first, second = (load("a.csv", text, kind="classification", validation=0.2, test=0.1) for _ in range(2))
    assert first == second and [len(items) for items in first.splits.values()] == [35, 10, 5]
    assert len({item.sample.prompt[0].content for items in first.splits.values() for item in items}) == 50


@pytest.mark.parametrize(
    ("text", "settings", "complaint"),
    [
        ("text,label\na,x\nb,\nc,y\n", {}, "1 bad rows .*3.*no label"),
        ("text,label\na,x\nb,x\n", {}, "too few labels"),
        ("text,label\na,x\nb,z\n", {"labels": ["x", "y"]}, "'z' is not among"),
        ('text,label\na,"{""x"": -1}"\nb,y\n', {}, "no share"),
        ("body,kind\na,x\nb,y\n", {}, "name the task's input"),
        ("text,label\na,x\nb,y\n", {"context": "thread"}, "no 'thread'"),
        ("text,label\na,x\nb,y\n", {"labels": "missing.txt"}, "missing.txt"),
        ("text,label\na,x\nb,y\n", {"validation": 0.5, "test": 0.5}, "nothing to train on"),
        ("text,label\na,x\nb,y\n", {"wieght": 2}, "wieght: unknown key"),
    ],
)
def test_bad_data_is_refused_with_its_cause(load, text, settings, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        load("a.csv", text, kind="classification", **settings)


def test_bad_rows_can_be_skipped_with_a_note(load):
    task = load("a.csv", "text,label\na,x\nb,\nc,y\n", kind="classification", skip_bad=True)
    assert len(task.splits["train"]) == 2 and "1 bad rows" in task.notes[0]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.integers(1, 5), st.integers(1, 3))
def test_an_epoch_is_the_longest_tasks_and_the_others_cycle_evenly(sizes, batch, accumulate):
    configs = [{"name": f"t{n}", "train": "x"} for n in range(len(sizes))]
    config = RunConfig(tasks=configs, training={"batch": batch, "accumulate": accumulate, "epochs": 2})
    tasks = [
        data.Task(each, [], {"train": list(range(n))}, [])
        for each, n in zip(config.tasks, sizes, strict=True)
    ]
    order = Order(config, tasks)
    for task, size in zip(tasks, sizes, strict=True):
        steps = [order.batches(task, step) for step in range(order.steps)]
        seen = Counter(row for step in steps for rows in step for row in rows)
        assert all(1 <= len(step) <= accumulate and max(map(len, step)) <= batch for step in steps)
        assert len(seen) == size and max(seen.values()) - min(seen.values()) <= 1
        assert set(seen.values()) == {2} or size < max(sizes)


def test_figures_for_labels_and_text():
    found = [[0.9, 0.4, 0.1], [0.2, 0.2, 0.6]]
    head = Head(name="a", labels=["x", "y", "z"], multiple=True, threshold=0.3)
    several = scores.of_labels(head, found, [[1, 0, 1], [0, 0, 1]])
    assert several == pytest.approx({"accuracy": 0.5, "f1": 2 / 3, "macro_f1": (1 + 0 + 2 / 3) / 3})
    one = head.model_copy(update={"multiple": False})
    assert scores.of_labels(one, found, [[0.6, 0.4, 0], [0, 0.7, 0.3]]) == {"accuracy": 0.5}
    text = scores.of_text(["the cat sat down"], [["a dog", "the cat lay down"]])
    assert [text[name] for name in scores.TEXT_FIGURES[:3]] == pytest.approx([3 / 4, 1 / 3, 3 / 4])
    assert scores.of_text(["the cat sat down here"], [["the cat sat down here"]])["bleu"] == pytest.approx(1)


def test_a_run_says_what_it_assumed_and_trains_on_no_bad_example(load, tmp_path):
    (tmp_path / "names.txt").write_text("café\nthé", encoding="utf-16")
    task = load("a.csv", "text,label\na,0\nb,1\n", kind="classification", labels="names.txt")
    assert (task.labels, len(task.splits["train"])) == (["café", "thé"], 2) and "utf-16" in task.notes[0]
    for columns in ({}, {"input": "question", "target": "answer"}):
        task = load("b.csv", "question,answer,label\nWho?,Ana,1\nWho?,Bo,0\n", **columns)
        assert [item.sample.answer for item in task.splits["train"]] == ["Ana"]
        assert "labelled bad" in task.notes[0]
