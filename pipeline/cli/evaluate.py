"""`afterturn eval`."""

import itertools
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from afterturn.pipeline.cli import output, reading
from afterturn.pipeline.cli.options import AdapterName, AsJson, ConfigFile, Home, Model, Target
from afterturn.pipeline.cli.progress import progress

if TYPE_CHECKING:
    from afterturn.pipeline.client import Pipeline
    from afterturn.pipeline.client.evaluation import Score
    from afterturn.pipeline.memory.grading import Case

Retention = Annotated[
    str | None, Option(metavar="FILE", help="General questions and answers. Default: 30 model-written ones.")
]
NoRetention = Annotated[bool, Option("--no-retention", help="Do not measure retention.")]
MaxTokens = Annotated[int | None, Option(min=1, metavar="N", help="A longer reply is cut, and is a miss.")]

_TITLES = {"recall": "Recall", "rephrased": "Rephrased recall", "retention": "Retention"}
_SHOWN_CHARACTERS = 300


def evaluate(
    file: reading.File,
    question: reading.Question = None,
    answer: reading.Answer = None,
    statement: reading.Statement = None,
    rephrase: reading.Rephrase = None,
    format: reading.Format = None,
    encoding: reading.Encoding = None,
    separator: reading.Separator = None,
    sheet: reading.Sheet = None,
    no_header: reading.NoHeader = False,
    skip_bad: reading.SkipBad = False,
    retention: Retention = None,
    no_retention: NoRetention = False,
    max_tokens: MaxTokens = None,
    home: Home = None,
    model: Model = None,
    config: ConfigFile = None,
    adapter: AdapterName = "default",
    as_json: AsJson = False,
) -> None:
    """Measure recall, rephrased recall and retention. It teaches nothing."""
    from afterturn.pipeline.cli.attach import attached
    from afterturn.pipeline.launcher.settings import home_folder, load_config
    from afterturn.pipeline.memory.grading import GENERAL_QUESTIONS, cases_of
    from afterturn.pipeline.readers import Columns, read
    from afterturn.schemas.api import BASE, adapter_name

    adapter_name(adapter, allow_base=True)
    most = load_config(config, home_folder(home)).limits.lesson_characters
    layout = {"format": format, "encoding": encoding, "separator": separator, "sheet": sheet}
    columns = Columns(question, answer, statement, rephrase)
    found = read(file, columns=columns, max_characters=most, feedback=False, header=not no_header, **layout)
    reading.check(found, file, skip_bad, as_json, "asked")
    cases, general, notes = cases_of(found.rows), [], []
    if not no_retention:
        known = read(retention or GENERAL_QUESTIONS, max_characters=most)
        reading.check(known, retention or str(GENERAL_QUESTIONS), skip_bad, as_json, "asked")
        general = cases_of(known.rows)
    if made := sum(case.from_statement for case in cases):
        notes.append(
            f"{output.count(made, 'statement')} had no question: one was made by rule, as in teaching."
        )
    with attached(Target(home, model, config)) as pipeline:
        info = {"version": 0, "lessons": {}} if adapter == BASE else pipeline.adapter(adapter).info()
        scores = _measure(pipeline, adapter, cases, general, {"max_tokens": max_tokens} if max_tokens else {})
    notes += _caveats(adapter, info, scores)
    if as_json:
        figures = {name: _described(scores[name]) if name in scores else None for name in (*_TITLES, "base")}
        about = {"problems": found.problems, "notes": found.notes + notes}
        output.print_json({"adapter": adapter, "version": info["version"], **figures, **about})
    else:
        _print(scores, [f"Adapter {adapter}, version {info['version']}.", *notes])


def _measure(
    pipeline: "Pipeline", adapter: str, cases: list["Case"], general: list["Case"], options: dict[str, Any]
) -> dict[str, "Score"]:
    from afterturn.pipeline.client.evaluation import THREADS, ask
    from afterturn.pipeline.memory.grading import rephrased
    from afterturn.pipeline.text.words import question_topic
    from afterturn.schemas.api import BASE

    threads = min(THREADS, pipeline.status()["config"]["limits"]["concurrent_replies"])
    answers = [case.answer for case in cases]

    def run(title: str, name: str, asked: list["Case"]) -> "Score":
        with progress(title, len(asked)) as show:
            done, memory = itertools.count(1), pipeline.adapter(name)
            return ask(memory, asked, answers, threads=threads, on_reply=lambda: show(next(done)), **options)

    scores = {"recall": run("Recall", adapter, cases)}
    if reworded := rephrased(cases):
        scores["rephrased"] = run("Rephrased", adapter, reworded)
    # A general question that the file answers anew is meant to change.
    taught = {question_topic(case.question) for case in cases}
    if general := [case for case in general if question_topic(case.question) not in taught]:
        scores["base"] = run("Base model", BASE, general)
        known = [outcome.case for outcome in scores["base"].outcomes if not outcome.fault]
        scores["retention"] = run("Retention", adapter, known)
    return scores


def _caveats(adapter: str, info: dict[str, Any], scores: dict[str, "Score"]) -> list[str]:
    notes = []
    if pending := info["lessons"].get("pending"):
        notes.append(f"It was still learning {output.count(pending, 'lesson')} when the questions began.")
    elif not info["version"]:
        notes.append(f"{adapter} has learned nothing, so these are the base model's figures.")
    if base := scores.get("base"):
        notes.append("The base model answers {right} of {total} general questions.".format(**base.summary()))
    return notes


def _described(score: "Score") -> dict[str, Any]:
    misses = [
        {"where": miss.case.where, "question": miss.case.question, "answer": miss.case.answer}
        | {"reply": miss.reply, "fault": miss.fault}
        for miss in score.misses
    ]
    return score.summary() | {"misses": misses}


def _print(scores: dict[str, "Score"], notes: list[str]) -> None:
    rows = []
    for name, title in _TITLES.items():
        if name not in scores:
            continue
        for miss in scores[name].misses:
            output.say(f"{title} missed {miss.case.where}: {miss.fault}", "yellow")
            texts = {"asked": miss.case.question, "wanted": miss.case.answer, "got": miss.reply}
            output.say("\n".join(f"  {label:7}{_short(text)}" for label, text in texts.items()))
        summary = scores[name].summary()
        rate = ["-", "-"]
        if summary["total"]:
            rate = [f"{summary['rate']:.1%}", "{:.1%} to {:.1%}".format(*summary["interval"])]
        rows.append([title, f"{summary['right']}/{summary['total']}", *rate])
    output.console().print(output.table(["", "Right", "Rate", "95% interval"], rows))
    output.say("\n".join(notes))


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
