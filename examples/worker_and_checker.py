"""Three agents in a loop. A planner picks a topic, a worker writes its headline, and a checker rewards it.

The worker is never told the house style. It finds it from the rewards alone.

python examples/worker_and_checker.py [MODEL]
"""

import sys
import tempfile
from statistics import fmean

from afterturn.pipeline import Pipeline

ROUNDS, BEATS = 32, ("sport", "science", "food", "travel", "music", "weather", "cars", "school")


def check(headline: str, finished: bool) -> float:
    """The house style: up to six words. A test suite or a larger model could stand here as well."""
    return min(1.0, 6 / len(headline.split())) ** 2 if finished and headline.strip() else 0.0


def run(pipeline: Pipeline, rounds: int = ROUNDS) -> list[float]:
    planner, worker, rewards = pipeline.adapter("planner"), pipeline.adapter("worker"), []
    for number in range(rounds):
        # Rewards can only choose among replies that differ, so the worker samples.
        options = {"temperature": 1.0, "seed": number, "max_tokens": 20, "learn": False}
        topic = planner.chat(
            f"In one sentence, make up some news about {BEATS[number % len(BEATS)]}.", **options
        )
        task = [{"role": "system", "content": "Write a headline."}, {"role": "user", "content": topic.text}]
        headline = worker.chat(task, **options)
        rewards.append(check(headline.text, headline.finish_reason == "stop"))
        headline.feedback(reward=rewards[-1])
        worker.wait()
        print(f"{rewards[-1]:.2f} {headline.text!r}")
    print(f"Mean reward: {fmean(rewards[:8]):.2f} at first, {fmean(rewards[-8:]):.2f} in the end")
    return rewards


if __name__ == "__main__":
    model = sys.argv[1] if len(sys.argv) > 1 else None
    with tempfile.TemporaryDirectory() as home, Pipeline.launch(home, model=model, progress=print) as running:
        run(running)
