"""An agent that routes tickets, and gets better with each correction. Its prompt never holds an example.

python examples/triage.py [MODEL]
"""

import sys
import tempfile
from collections.abc import Sequence

from afterturn.pipeline import Pipeline

SYSTEM = "Route the ticket. Reply with one of: billing, delivery, login"
# Model-written. In an app, the right team is whichever one the ticket was moved to.
TICKETS = [
    ("I was charged twice this month.", "billing"),
    ("My parcel still hasn't arrived.", "delivery"),
    ("The password reset link has expired.", "login"),
    ("Tracking says delivered, but nothing came.", "delivery"),
    ("Can I get an invoice with our VAT number?", "billing"),
    ("I never receive the two-factor code.", "login"),
    ("It says my account is locked.", "login"),
    ("Why did my subscription get dearer?", "billing"),
    ("The courier left the box in the rain.", "delivery"),
    ("Please refund last week's payment.", "billing"),
    ("Can you ship it to my office instead?", "delivery"),
    ("I forgot which email I signed up with.", "login"),
    ("When will my order be dispatched?", "delivery"),
    ("Signing in just reloads the page.", "login"),
    ("There is a fee on my card that I don't know.", "billing"),
    ("My new password isn't accepted.", "login"),
    ("I'd like to pay yearly, not monthly.", "billing"),
    ("The package went to the wrong street.", "delivery"),
]


def run(pipeline: Pipeline, tickets: Sequence[tuple[str, str]] = TICKETS) -> list[bool]:
    agent = pipeline.adapter("triage")
    for ticket, team in tickets:
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": ticket}]
        reply = agent.chat(messages, max_tokens=8, learn=False)
        print(f"{'✓' if reply.text == team else '✗'} {ticket} → {reply.text!r}")
        # Right replies get feedback too, so that they count. An app need not wait.
        reply.feedback(better=team)
        agent.wait()
    [habit] = agent.habits()
    first, last = sum(habit.outcomes[:6]), sum(habit.outcomes[-6:])
    print(f"Right before it was told: {first} of the first 6, {last} of the last 6")
    return habit.outcomes


if __name__ == "__main__":
    model = sys.argv[1] if len(sys.argv) > 1 else None
    with tempfile.TemporaryDirectory() as home, Pipeline.launch(home, model=model, progress=print) as running:
        run(running)
