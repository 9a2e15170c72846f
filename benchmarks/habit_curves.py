"""Draws the curves in docs/habits.md from the `--results` file of habits.py.

python benchmarks/habit_curves.py RESULTS PICTURE
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

PANELS = {
    "banking": ("8 Banking77 labels", "corrections"),
    "clinc": ("20 CLINC intents", "corrections"),
    "ratings": ("A rule, from ratings alone", "rated replies"),
}


def draw(results: dict[str, list], picture: str) -> None:
    panels = {part: words for part, words in PANELS.items() if any(key.startswith(part) for key in results)}
    figure = Figure(figsize=(4.6 * len(panels), 3.4), layout="constrained")
    for axes, (part, (title, unit)) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        marks, seeds = defaultdict(lambda: defaultdict(list)), set()
        for key, replies in results.items():
            run, model, count = [*key.split("/"), "", ""][:3]
            if run.startswith(f"{part}-") and model in ("base", "habit", "prompted"):
                marks[model][int(count)].append(fmean(100 * right for right, _ in replies))
                seeds.add(run)
        for model, label in {"habit": "habit, no examples", "prompted": "4 nearest in the prompt"}.items():
            if marks[model]:
                points = sorted(((marks["base"] if model == "habit" else {}) | marks[model]).items())
                axes.plot([at for at, _ in points], [fmean(each) for _, each in points], "o-", label=label)
        if base := marks["base"].get(0):
            axes.axhline(fmean(base), color="grey", linestyle="--", label="base model")
            title += f"\n{len(seeds)} seed{'s' * (len(seeds) > 1)}"
            axes.legend()
        axes.set(title=title, xlabel=unit, ylabel="right, %", ylim=(-3, 103))
    figure.savefig(picture, dpi=80)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
