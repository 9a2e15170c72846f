"""What products in bfloat16 lose against float32, on the model's own replies to ordinary prompts.

python benchmarks/rounding.py [--model NAME] [--prompts N]
"""

from pathlib import Path

import numpy as np
from common import LARGER, Report, parser

from afterturn.actors import hub
from afterturn.actors.inference.model import cpu
from afterturn.schemas.lessons import Turn

_PROMPTS = Path(__file__).parents[1] / "pipeline/training/ordinary_prompts.txt"
_REPLY_TOKENS = 48


def measure(model_name: str, prompts: list[str], report: Report) -> None:
    cpu.prepare()
    cpu.tune()
    from afterturn.actors.inference.model import decoder, loading, loss, playback, prefixes
    from afterturn.actors.inference.model.cpu.past import Past
    from afterturn.actors.inference.model.cpu.program import Segment
    from afterturn.actors.inference.model.network import Network
    from afterturn.actors.inference.model.template import Template

    model, tokenizer, _ = loading.load_model(hub.locate(model_name), "auto")
    network, template = Network(model, may_round=True), Template(tokenizer)
    rounded = playback.tape_for(network)
    if not (rounded and rounded.rounded):
        return report.add("rounding", "not used for this model on this machine")
    asked = [template.prompt([Turn(role="user", content=each)]) for each in prompts]
    filled = prefixes.finish(prefixes.Prefixes(network, 0).fill_each([each[:-1] for each in asked]))
    rows = [decoder.Decoding(each[-1], cache, []) for each, (cache, _) in zip(asked, filled, strict=True)]
    replies = prefixes.finish(
        decoder.greedy(network, rows, [_REPLY_TOKENS] * len(rows), template.stop_tokens)
    )
    found = []
    for prompt, reply in zip(asked, replies, strict=True):
        exact, near = (
            tape.logits([Segment([*prompt, *reply[:-1]], Past(network.new_cache(), tape.heads, 0))])
            for tape in (rounded.with_rounding(False), rounded)
        )
        found.append(loss.distillation(exact[-len(reply) :], near[-len(reply) :], 1.0))
    divergences = np.concatenate([each.losses for each in found])
    report.add("KL from float32, nats a token: mean", float(divergences.mean()))
    report.add("KL from float32, nats a token: largest", float(divergences.max()))
    return report.count("the same likeliest token", sum(each.right.sum() for each in found), len(divergences))


if __name__ == "__main__":
    options = parser(__doc__, {}, LARGER)
    options.add_argument("--prompts", type=int, default=20)
    arguments = options.parse_args()
    figures = Report(arguments)
    lines = [each for each in _PROMPTS.read_text().splitlines() if not each.startswith("#")]
    measure(arguments.model, lines[: arguments.prompts], figures)
    figures.finish()
