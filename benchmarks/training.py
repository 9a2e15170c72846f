"""Training runs on public data: three tasks at once, distillation, and the memory estimate.

python benchmarks/training.py --data DATA

DATA/tasks holds Banking77, GoEmotions and SciTLDR. Every run uses seeded subsamples, which `--scale`
shrinks or grows. Training rows come from Banking77's training file and the others' dev files, and each
figure is from the test files. No setting is chosen by validation.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import common

from afterturn.pipeline import Pipeline, RunEvent


def rows(args: argparse.Namespace, train: int, test: int) -> dict[str, Any]:
    counts = {"train_rows": train, "test_rows": test}
    return {"validation": 0.0} | {name: max(round(args.scale * count), 4) for name, count in counts.items()}


def papers(args: argparse.Namespace) -> dict[str, Any]:
    files = {
        "train": str(args.data / "tasks/scitldr_dev.jsonl"),
        "test": str(args.data / "tasks/scitldr_test.jsonl"),
    }
    return {"name": "scitldr", "kind": "summarization", **files}


def run(pipeline: Pipeline, args: argparse.Namespace, name: str, config: dict[str, Any]) -> dict[str, Any]:
    def show(event: RunEvent) -> None:
        if args.misses and event.type == "step":
            print(f"    {name} {event.step}/{event.steps} {event.values['task_losses']}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        result = pipeline.adapter(name).train(
            config | {"tracking": {"plot": False}}, output=folder, callbacks=[show]
        )
    if result.version is None:
        raise SystemExit(f"{name}: {result.reason}")
    pipeline.adapter(name).delete()
    return result.metrics


def tasks(pipeline: Pipeline, args: argparse.Namespace, report: common.Report) -> None:
    data = args.data / "tasks"
    banking = {"name": "banking77", "kind": "classification", "batch": 96}
    banking |= {split: str(data / f"banking77_{split}.csv") for split in ("train", "test")}
    emotions = {"name": "goemotions", "kind": "multi_label", "batch": 48, "header": False, "threshold": 0.25}
    emotions |= {"train": str(data / "goemotions_dev.tsv"), "test": str(data / "goemotions_test.tsv")}
    emotions |= {"labels": str(data / "goemotions_labels.txt"), "weight": 4.0, "separator": "tab"}
    chosen = [banking | rows(args, 4800, 800), emotions | rows(args, 2400, 800)]
    chosen.append(papers(args) | rows(args, 50, 24) | {"batch": 1, "weight": 0.5})
    config = {
        "method": {"rank": 8, "layers": 2},
        "optimizer": {"learning_rate": 1e-3, "head_learning_rate": 4e-3},
        "training": {"epochs": 3, "max_tokens": 192, "save_every": 1000},
        "evaluation": {"reply_tokens": 40, "every": 1000},
        "tasks": chosen,
    }
    start, metrics = time.monotonic(), run(pipeline, args, "tasks", config)
    report.add("three tasks: seconds", time.monotonic() - start, "1800")
    for name, task in metrics["plan"]["tasks"].items():
        report.add(f"{name}: training and test rows", f"{task['train']}, {task['test']}")
    test = metrics["test"]["tasks"]
    report.add("banking77: accuracy", test["banking77"]["accuracy"], "0.70")
    report.add("goemotions: micro-F1", test["goemotions"]["f1"], "0.35")
    report.add("scitldr: ROUGE-L", test["scitldr"]["rougeL"], "over the base model's")
    _memory(report, "three tasks", metrics)
    base = config | {"tasks": [chosen[2]], "training": {"max_steps": 1, "max_tokens": 192}}
    # One step at a rate that changes nothing leaves the base model, with the same prompts and decoding.
    metrics = run(pipeline, args, "untrained", base | {"optimizer": {"learning_rate": 1e-30}})
    report.add("scitldr: ROUGE-L of the base model", metrics["test"]["tasks"]["scitldr"]["rougeL"])


def distillation(pipeline: Pipeline, args: argparse.Namespace, report: common.Report) -> None:
    for name, alpha in (("plain", 0.0), ("distilled", 0.9)):
        config = {
            "method": {"layers": 4},
            "teacher": {"model": args.teacher, "alpha": alpha, "temperature": 1.0},
            "training": {"epochs": 2, "batch": 2, "max_tokens": 96},
            "evaluation": {"test_samples": 0, "every": 1000},
            "tasks": [papers(args) | rows(args, 40, 20)],
        }
        metrics = run(pipeline, args, name, config)
        report.add(f"{name}: held-out KL to the teacher", metrics["test"]["tasks"]["scitldr"]["kl"])
    sizes = metrics["plan"]["tasks"]["scitldr"]
    report.add("distillation: training and test rows", f"{sizes['train']}, {sizes['test']}")
    _memory(report, "distilled", metrics)


def memory(pipeline: Pipeline, args: argparse.Namespace, report: common.Report) -> None:
    task = papers(args) | {"train_rows": 4, "validation": 0.0, "test": 0.0}
    for method in ("lora", "bottleneck", "prefix", "full"):
        config = {"method": {"kind": method}, "training": {"batch": 2, "max_tokens": 96}, "tasks": [task]}
        _memory(report, method, run(pipeline, args, method, config | {"optimizer": {"learning_rate": 1e-5}}))


def _memory(report: common.Report, name: str, metrics: dict[str, Any]) -> None:
    plan, peak = metrics["plan"], metrics["peak_memory_megabytes"]
    estimate = plan["estimates"]["memory_megabytes"]
    found = f"{plan['held_megabytes']:.0f}, {estimate:.0f}, {peak:.0f}: {estimate / peak - 1:+.0%}"
    report.add(f"{name}: MB before, estimated and at the peak", found, "within 25%")


def main() -> None:
    parts = {"tasks": tasks, "distillation": distillation, "memory": memory}
    parser = common.parser(__doc__, parts)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--teacher", default=common.LARGER)
    parser.add_argument("--scale", type=float, default=1.0, help="times the default number of rows")
    args = parser.parse_args()
    args.data = args.data.resolve()
    report = common.Report(args)
    for part in args.only:
        with common.launched(args) as pipeline:
            parts[part](pipeline, args, report)
    report.finish()


if __name__ == "__main__":
    main()
