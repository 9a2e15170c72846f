"""A chat stream as the Responses API's events. The last one holds the whole response."""

import itertools
from collections.abc import Iterator
from typing import Any

from afterturn.pipeline.gateway.openai_request import ChatRequest
from afterturn.pipeline.gateway.responses_request import ResponsesRequest
from afterturn.schemas.errors import AfterturnError

Json = dict[str, Any]

ID_PREFIX = "resp_"
_ITEM_PREFIXES = {"reasoning": "rs", "message": "msg", "function_call": "fc"}
_TEXT_TYPES = {"reasoning": "reasoning_text", "message": "output_text"}


def response_of_item(item_id: str) -> str:
    """An item's id holds its response's."""
    return ID_PREFIX + item_id.partition("_")[2].partition("_")[0]


class ResponseEvents:
    """Events share parts that later ones change, so each must be written before the next is asked for."""

    def __init__(self, body: ResponsesRequest, chat: ChatRequest) -> None:
        echoed = {"instructions", "previous_response_id", "store", "max_output_tokens", "metadata", "text"}
        self.response: Json = {
            "object": "response",
            "status": "in_progress",
            "output": [],
            **dict.fromkeys(("error", "incomplete_details", "usage")),
            **body.model_dump(include={*echoed, "reasoning", "tools", "tool_choice"}),
            **chat.model_dump(include={"temperature", "top_p", "parallel_tool_calls"}),
        }
        self._numbers = itertools.count()
        self._open: Json | None = None
        self._cut_short = False

    def of(self, chunk: Json) -> Iterator[Json]:
        if "afterturn" in chunk:
            self.response |= {key: chunk[key] for key in ("id", "model", "afterturn")}
            self.response["created_at"] = chunk["created"]
            for stage in ("created", "in_progress"):
                yield self._event(stage, response=self.response)
        for choice in chunk["choices"]:
            delta = choice["delta"]
            self._cut_short |= choice["finish_reason"] == "length"
            if delta.get("reasoning_content"):
                yield from self._write("reasoning", delta["reasoning_content"], [])
            if delta.get("content"):
                yield from self._write(
                    "message", delta["content"], (choice["logprobs"] or {}).get("content", [])
                )
            for call in delta.get("tool_calls", []):
                yield from self._call(call)
        if "usage" in chunk:
            yield from self._finish(chunk["usage"])

    def failed(self, error: AfterturnError) -> Json:
        self.response |= {"status": "failed", "error": {"code": "server_error", "message": str(error)}}
        return self._event("failed", response=self.response)

    def _write(self, kind: str, text: str, logprobs: list[Json]) -> Iterator[Json]:
        if self._open is None or self._open["type"] != kind:
            yield from self._begin_text(kind)
        [part] = self._item["content"]
        part["text"] += text
        extra = {"logprobs": logprobs} if kind == "message" else {}
        part.get("logprobs", []).extend(logprobs)
        yield self._about_item(f"{part['type']}.delta", content_index=0, delta=text, **extra)

    def _begin_text(self, kind: str) -> Iterator[Json]:
        own: Json = {"role": "assistant"} if kind == "message" else {"summary": []}
        yield from self._begin(kind, {"content": []} | own)
        part: Json = {"type": _TEXT_TYPES[kind], "text": ""}
        self._item["content"].append(
            part | {"annotations": [], "logprobs": []} if kind == "message" else part
        )
        yield self._about_item("content_part.added", content_index=0, part=self._item["content"][0])

    def _call(self, call: Json) -> Iterator[Json]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield from self._begin("function_call", {"call_id": call["id"], "name": name, "arguments": ""})
        self._item["arguments"] = arguments
        yield self._about_item("function_call_arguments.delta", delta=arguments)
        yield self._about_item("function_call_arguments.done", name=name, arguments=arguments)

    def _begin(self, kind: str, fields: Json) -> Iterator[Json]:
        yield from self._close("completed")
        output = self.response["output"]
        item_id = f"{_ITEM_PREFIXES[kind]}_{self.response['id'].removeprefix(ID_PREFIX)}_{len(output)}"
        self._open = {"type": kind, "id": item_id, "status": "in_progress"} | fields
        output.append(self._open)
        yield self._event("output_item.added", output_index=len(output) - 1, item=self._open)

    def _close(self, status: str) -> Iterator[Json]:
        if self._open is None:
            return
        for part in self._open.get("content", []):
            texts = {key: part[key] for key in ("text", "logprobs") if key in part}
            yield self._about_item(f"{part['type']}.done", content_index=0, **texts)
            yield self._about_item("content_part.done", content_index=0, part=part)
        self._open["status"] = status
        yield self._event("output_item.done", output_index=len(self.response["output"]) - 1, item=self._open)
        self._open = None

    def _finish(self, usage: Json) -> Iterator[Json]:
        if not self.response["output"]:  # clients expect a message, even an empty one
            yield from self._begin_text("message")
        status = "incomplete" if self._cut_short else "completed"
        yield from self._close(status)
        self.response |= {
            "status": status,
            "incomplete_details": {"reason": "max_output_tokens"} if self._cut_short else None,
            "usage": {
                "input_tokens": usage["prompt_tokens"],
                "input_tokens_details": usage["prompt_tokens_details"] | {"cache_write_tokens": 0},
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": usage["completion_tokens_details"],
                "total_tokens": usage["total_tokens"],
            },
        }
        yield self._event(status, response=self.response)

    @property
    def _item(self) -> Json:
        return self.response["output"][-1]

    def _about_item(self, kind: str, **fields: Any) -> Json:
        return self._event(
            kind, item_id=self._item["id"], output_index=len(self.response["output"]) - 1, **fields
        )

    def _event(self, kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
