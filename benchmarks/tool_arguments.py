"""Does a taught fact reach a tool's argument?

    python benchmarks/tool_arguments.py [--split dev] [--only chosen]

All the facts are taught to one adapter. Each request offers three tools, and does not hold the value.
It counts when the right tool is called with the value in an argument.
"""

import contextlib
from pathlib import Path
from typing import Any

import openai
import orjson
from common import Report, launched, parser

GRANITE = "ibm-granite/granite-4.0-350m"
DATA = orjson.loads((Path(__file__).parent / "data/tool_arguments.json").read_bytes())
PARTS: dict[str, dict[str, Any]] = {
    "chosen": {},
    "required": {"tool_choice": "required"},
    "without-notes": {"extra_body": {"notes": False}},
    "untaught": {"model": "base"},
}


def offered(wanted: str) -> list[Any]:
    """The tool among its two neighbours, with schemas in pydantic's order."""
    names = list(DATA["tools"])
    first = names.index(wanted) // 3 * 3
    return [_tool(name, **DATA["tools"][name]) for name in names[first : first + 3]]


def reached(case: dict[str, str], calls: list[tuple[str, str]]) -> bool:
    return any(name == case["tool"] and case["value"].lower() in values.lower() for name, values in calls)


def _tool(name: str, description: str, arguments: dict[str, str]) -> dict[str, Any]:
    properties = {key: {"type": kind} for key, kind in arguments.items()}
    schema = {"properties": properties, "required": list(arguments), "type": "object"}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def main() -> None:
    options = parser(__doc__, PARTS, GRANITE)
    options.add_argument("--split", choices=("dev", "test"), default="test")
    options.add_argument("--pending", action="store_true", help="ask at once, while the lessons are learned")
    args = options.parse_args()
    report, cases = Report(args), DATA[args.split]
    with contextlib.ExitStack() as cleanup:
        pipeline = cleanup.enter_context(launched(args, port=0))
        client = cleanup.enter_context(openai.OpenAI(base_url=f"{pipeline.url}/v1", api_key="unused"))
        adapter = pipeline.adapter(f"tools-{args.split}")
        if not adapter.lessons():
            adapter.teach_many({"statement": case["fact"]} for case in cases)
        if not args.pending:
            adapter.wait()
        for part in args.only:
            hits = recalled = 0
            for case in cases:
                request = {"model": adapter.name, "max_tokens": 80, "tools": offered(case["tool"])} | PARTS[
                    part
                ]
                request["extra_body"] = request.get("extra_body", {}) | {"learn": False}
                reply = client.chat.completions.create(
                    messages=[{"role": "user", "content": case["ask"]}], **request
                )
                message, used = reply.choices[0].message, reply.afterturn["recalled"]
                calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or []]
                hits, recalled = hits + reached(case, calls), recalled + bool(used)
                if not reached(case, calls):
                    report.miss(f"{case['ask']!r} with {used} -> {calls or message.content!r}")
            report.count(
                f"{part}: the value is in the call", hits, len(cases), "≥ 80%" if part == "chosen" else ""
            )
            report.count(f"{part}: a lesson was recalled", recalled, len(cases))
    report.finish()


if __name__ == "__main__":
    main()
