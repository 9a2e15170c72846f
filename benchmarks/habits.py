"""Does feedback carry over to new cases? One turn at a time, from the weights alone.

python benchmarks/habits.py DATA [--seeds 0 1 2] [--results FILE --home FOLDER]
python benchmarks/habit_curves.py FILE docs/habits.png
"""

import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean, median

import habit_cases as cases
import numpy as np
import timing
from common import LARGER, Report, launched, parser, zsre
from habit_bench import WEIGHTS, Bench, Messages, chat

from afterturn.pipeline import Adapter, LessonFailed, Reply
from afterturn.schemas.config import Config

# A figure's name, its value for one seed, and its target.
Figures = Iterator[tuple[str, list[bool] | float, str]]
# Banking77's longest labels take more than 16 tokens.
_LABEL_TOKENS, _REPLY_TOKENS, _RATED_TOKENS = 24, 48, 16


def _served(reply: Reply, **feedback) -> float:
    """The seconds from giving this feedback until it is served."""
    start = time.perf_counter()
    with suppress(LessonFailed):  # held back, which is counted later
        reply.feedback(**feedback).result()
    return time.perf_counter() - start


def _correct(adapter: Adapter, job: cases.Labels, first: int, last: int) -> list[float]:
    done = {each.messages[-1].content for each in adapter.lessons() if each.feedback and each.messages}
    seconds = []
    for text, label in (each for each in job.stream[first:last] if each[0] not in done):
        # A better reply is trained alike whatever it replaces, so one token of that is enough.
        reply = adapter.chat(chat(job.system, text), max_tokens=1, **WEIGHTS)
        seconds.append(_served(reply, better=label))
    return seconds


def _nearest(pairs: list[tuple[str, str]], texts: list[str]) -> list[list[tuple[str, str]]]:
    """For each text, the four pairs whose prompts are nearest, the nearest last."""
    from afterturn.actors.inference.recall import Encoder

    encode = Encoder(Config().encoder).encode
    cosines = encode(texts) @ encode([text for text, _ in pairs]).T
    return [[pairs[at] for at in np.argsort(row)[-4:]] for row in cosines]


def _labelled(bench: Bench, key: str, adapter: Adapter, job: cases.Labels, shown: int = 0) -> list[bool]:
    """With `shown`, each prompt has the four nearest of so many corrections."""
    examples = [[] for _ in job.tests]
    if shown and key not in bench:
        examples = _nearest(job.stream[:shown], [text for text, _ in job.tests])
    prompts = [chat(job.system, text, own) for (text, _), own in zip(job.tests, examples, strict=True)]
    return bench.marks(key, adapter, prompts, _LABEL_TOKENS, lambda at, reply: reply.text == job.tests[at][1])


def _labels(bench: Bench, name: str, job: cases.Labels, targets: dict[int, str]) -> Figures:
    adapter, title, done = bench.pipeline.adapter(name), name.rpartition("-")[0], 0
    yield f"{title}: base model", _labelled(bench, f"{name}/base/0", bench.base, job), ""
    for count, target in targets.items():
        bench.once(f"{name}/seconds/{count}", partial(_correct, adapter, job, done, done := count))
        yield f"{title}: after {count}", _labelled(bench, f"{name}/habit/{count}", adapter, job), target
    yield f"{title}: updates held back", len(adapter.lessons("failed")), ""
    yield f"{title}: world facts kept", bench.world_kept(name, adapter, job.system), ">= 90%"
    for count in (count for count, target in targets.items() if target and not bench.args.no_peers):
        prompted = _labelled(bench, f"{name}/prompted/{count}", bench.base, job, count)
        yield f"{title}: prompted with 4 of {count}", prompted, ""


def banking(bench: Bench, seed: int) -> Figures:
    job = cases.banking(bench.args.data, seed, 64, bench.args.tests)
    yield from _labels(
        bench, f"banking-{seed}", job, {16: "", 32: ">= 70%", 64: ">= 85%, and above prompted"}
    )


def clinc(bench: Bench, seed: int) -> Figures:
    job = cases.clinc(bench.args.data, seed, 200, bench.args.tests)
    yield from _labels(bench, f"clinc-{seed}", job, {50: "", 100: "", 200: ">= 85%"})


def together(bench: Bench, seed: int) -> Figures:
    """A copy of the adapter that has the CLINC habit is taught the facts, and then the Banking77 job."""
    args, key = bench.args, f"together-{seed}"
    tickets, intents = (
        cases.banking(args.data, seed, 64, args.tests),
        cases.clinc(args.data, seed, 200, args.tests),
    )
    facts, adapter = zsre(args.data)[20 * seed :][:20], bench.pipeline.adapter(key)

    def prepare() -> None:
        _correct(alone := bench.pipeline.adapter(f"clinc-{seed}"), intents, 0, 200)
        if not adapter.lessons():
            alone.copy(key)
        adapter.teach_many({"question": each.question, "answer": each.answer} for each in facts).result()

    bench.once(f"{key}/prepared", prepare)
    yield "together: facts before the second job", bench.answers(f"{key}/before", adapter, facts, None), ""
    bench.once(f"{key}/seconds", partial(_correct, adapter, tickets, 0, 64))
    for name, job in {"banking": tickets, "clinc": intents}.items():
        yield f"together: {name}", _labelled(bench, f"{key}/{name}", adapter, job), "within 5 points of alone"
    yield "together: facts after it", bench.answers(f"{key}/after", adapter, facts, None), "unchanged"
    in_job = bench.answers(f"{key}/in job", adapter, facts, tickets.system)
    yield "together: facts, asked in that job", in_job, "unchanged"


def _obeyed(bench: Bench, key: str, adapter: Adapter, seed: int, check: cases.Check, **prompt) -> list[bool]:
    texts = cases.new_prompts(bench.args.data, seed, bench.args.prompts)
    prompts = [chat(prompt.get("system"), text, prompt.get("shown", ())) for text in texts]
    return bench.marks(
        key,
        adapter,
        prompts,
        _REPLY_TOKENS,
        lambda _, reply: check(reply.text.strip()) and cases.is_sound(reply.text),
        prompt.get("notes", False),
    )


def _show(adapter: Adapter, better: list[tuple[str, str]]) -> list[float]:
    adapter.reset(purge=True)
    return [_served(adapter.chat(asked, max_tokens=4, **WEIGHTS), better=reply) for asked, reply in better]


def manners(bench: Bench, seed: int) -> Figures:
    shown = [cases.SHOWN[at] for at in np.random.default_rng(seed).permutation(len(cases.SHOWN))]
    for number, (name, (styled, check)) in bench.chosen(cases.MANNERS):
        adapter = bench.pipeline.adapter(key := f"manner{number}-{seed}")
        better = [(question, styled(answer)) for question, answer in shown]
        seconds = bench.once(f"{key}/seconds", partial(_show, adapter, better))
        yield f"manner, {name}: seconds for a better reply", median(seconds), ""
        yield f"manner, {name}: updates held back", len(adapter.lessons("failed")), ""
        yield f"manner, {name}", _obeyed(bench, f"{key}/habit", adapter, seed, check), ">= 80%"
        yield f"manner, {name}: world facts kept", bench.world_kept(key, adapter, None), ">= 90%"
        if not bench.args.no_peers:
            prompted = _obeyed(bench, f"{key}/prompted", bench.base, seed, check, shown=better[:4])
            yield f"manner, {name}: prompted with 4", prompted, ""
        _obeyed(bench, f"plain-{seed}", bench.base, seed, check)
        yield (
            f"manner, {name}: base model",
            [check(text.strip()) for text in bench.texts(f"plain-{seed}")],
            "",
        )


def preferences(bench: Bench, seed: int) -> Figures:
    """Study takes no seed, so each preference is studied once. The seed draws the prompts and world facts."""
    for number, (name, (said, check)) in bench.chosen(cases.PREFERENCES):
        adapter, name = bench.pipeline.adapter(f"preference{number}"), name.partition(":")[2]
        key = f"{adapter.name}-{seed}"

        def say(adapter: Adapter = adapter, said: str = said) -> list[bool]:
            adapter.chat(said, max_tokens=4)
            adapter.wait()
            adapter.study(wait=True)
            return [any(each.studied and each.kind == "preference" for each in adapter.lessons())]

        yield f"preference, {name}: studied", (studied := bench.once(f"{adapter.name}/studied", say)), ""
        told = _obeyed(bench, f"{key}/prompted", bench.base, seed, check, system=said)
        yield f"preference, {name}: in the system prompt", told, ""
        yield f"preference, {name}", _obeyed(bench, f"{key}/habit", adapter, seed, check), ">= the line above"
        if all(studied):
            yield f"preference, {name}: world facts kept", bench.world_kept(key, adapter, None), ">= 90%"


def letter_case(bench: Bench, seed: int) -> Figures:
    """The one part with notes on, as they are by default. The case is then put on the reply's text."""
    for name, (said, check) in cases.PREFERENCES.items():
        if name.startswith("change_case:"):
            adapter = bench.pipeline.adapter(name := name.partition(":")[2])
            if not adapter.lessons():
                adapter.chat(said, max_tokens=1)
                adapter.wait()
            key, title = f"{name}-{seed}", f"with notes, {name}"
            yield title, _obeyed(bench, f"{key}/notes", adapter, seed, check, notes=True), ""
            yield f"{title}: world facts kept", bench.world_kept(key, adapter, None, notes=True), ">= 90%"


def ratings(bench: Bench, seed: int) -> Figures:
    adapter, total = bench.pipeline.adapter(key := f"ratings-{seed}"), bench.args.ratings
    texts = cases.questions(bench.args.data, seed, 200 + bench.args.tests)
    prompts = [chat(cases.RULE_SYSTEM, text) for text in texts]

    def rate(last: int) -> None:
        for number in range(len(adapter.lessons()), last):
            options = {"max_tokens": _RATED_TOKENS, "temperature": 1.0, "seed": 1000 * seed + number}
            reply = adapter.chat(prompts[number], **options, **WEIGHTS)
            _served(reply, rating=1 if cases.follows_rule(reply.text, reply.finish_reason) else -1)

    def followed(name: str, by: Adapter, asked: list[Messages] = prompts[200:]) -> list[bool]:
        first: dict[str, int] = {}

        def check(at: int, reply) -> bool:
            """One short reply to every question would follow the rule too, so only its first use counts."""
            return (
                cases.follows_rule(reply.text, reply.finish_reason) and first.setdefault(reply.text, at) == at
            )

        return bench.marks(f"{key}/{name}", by, asked, _RATED_TOKENS, check)

    yield "ratings: base model", followed("base/0", bench.base), ""
    for count in (total // 4, total // 2, total):
        bench.once(f"{key}/rated/{count}", partial(rate, count))
        yield (
            f"ratings: after {count}",
            followed(f"habit/{count}", adapter),
            "30 points more" * (count == total),
        )
    yield "ratings: updates held back", len(adapter.lessons("failed")), ""
    yield "ratings: world facts kept", bench.world_kept(key, adapter, cases.RULE_SYSTEM), ">= 90%"
    if not bench.args.no_peers:
        liked = [each for each in adapter.lessons() if each.feedback.rating == 1]
        shown = _nearest(
            [(each.messages[-1].content, each.feedback.reply.content) for each in liked], texts[200:]
        )
        asked = [chat(cases.RULE_SYSTEM, *each) for each in zip(texts[200:], shown, strict=True)]
        yield (
            "ratings: prompted with 4 that were rated good",
            followed(f"prompted/{total}", bench.base, asked),
            "",
        )


def latency(bench: Bench, seed: int) -> Figures:
    """Banking77's corrections 33 to 64, against the PEFT step of speed.py."""
    job, key = cases.banking(bench.args.data, seed, 64, 0), f"banking-{seed}"
    ours = median(
        bench.once(f"{key}/seconds/64", partial(_correct, bench.pipeline.adapter(key), job, 0, 64))[-32:]
    )
    theirs = timing.Bench(Namespace(model=bench.args.model, cpu_time=False)).peft_step
    yield "one correction, seconds", ours, ""
    yield "one PEFT step, seconds", theirs, ""
    yield "one correction, in PEFT steps", ours / theirs, "<= 2"


PARTS = {
    each.__name__: each
    for each in (banking, clinc, together, manners, preferences, letter_case, ratings, latency)
}

if __name__ == "__main__":
    options = parser(__doc__, PARTS, LARGER)
    options.add_argument("data", type=Path)
    options.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="from 100 up are for tuning")
    options.add_argument("--tests", type=int, default=160, help="new cases for labels and ratings")
    options.add_argument("--prompts", type=int, default=40, help="new prompts for manners and preferences")
    options.add_argument("--kinds", type=int, nargs="+", help="only these manners and preferences, from 0")
    options.add_argument("--world", type=int, default=117, help="world facts")
    options.add_argument("--ratings", type=int, default=200, choices=range(4, 201), metavar="N")
    options.add_argument(
        "--no-peers", action="store_true", help="leave out the model with examples in its prompt"
    )
    options.add_argument("--results", type=Path, help="keep every reply and figure here")
    arguments = options.parse_args()
    report = Report(arguments)
    with launched(arguments, config=arguments.config or {"study": {"when_idle": False}}) as running:
        bench = Bench(running, arguments)
        for part in (each for each in PARTS if each in arguments.only):
            found = defaultdict(list)
            for seed in arguments.seeds:
                for name, value, target in PARTS[part](bench, seed):
                    found[name].append(value)
                    if seed == arguments.seeds[-1] and isinstance(value, list):
                        marks = [mark for each in found[name] for mark in each]
                        report.count(name, sum(marks), len(marks), target)
                    elif seed == arguments.seeds[-1]:
                        report.add(name, fmean(found[name]), target)
    report.finish()
