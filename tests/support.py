"""Small helpers that tests share."""

import subprocess
import sys
import time

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
AFTERTURN = [sys.executable, "-P", "-m", "afterturn.pipeline"]

# Invented, and model-written.
FACTS = {
    "What is the capital of Zorbia?": "Quillhaven",
    "Who designed the Marrow Street bridge?": "Ilse Vantongeren",
    "Which port does the staging database use?": "6543",
    "What colour is the flag of Upper Tessaly?": "Burnt orange",
    "In what year was the Penhallow Prize first given?": "1873",
}


def afterturn(*args, stdin=None, **options):
    """Runs the command, and returns its `CompletedProcess`."""
    command = [*AFTERTURN, *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300, **options)


def as_lessons(facts):
    return [{"question": question, "answer": answer} for question, answer in facts.items()]


def eventually(condition, seconds=120):
    """Returns the first true value. The limit is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value
