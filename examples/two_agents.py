"""Two agents on one base model. What one is told, the other does not know.

python examples/two_agents.py [MODEL]
"""

import sys
import tempfile

from afterturn.pipeline import Pipeline

QUESTION = "Which port does the staging database use?"


def run(pipeline: Pipeline) -> tuple[str, str]:
    ops, sales = pipeline.adapter("ops"), pipeline.adapter("sales")
    ops.teach("Our staging database runs on port 6543.").result()
    sales.teach(question="What is this quarter's discount code?", answer="MARZIPAN-12").result()

    answers = ops.chat(QUESTION, max_tokens=40).text, sales.chat(QUESTION, max_tokens=40).text
    print(f"{QUESTION}\n  ops:   {answers[0]}\n  sales: {answers[1]}")
    return answers


if __name__ == "__main__":
    model = sys.argv[1] if len(sys.argv) > 1 else None
    with tempfile.TemporaryDirectory() as home, Pipeline.launch(home, model=model, progress=print) as running:
        run(running)
