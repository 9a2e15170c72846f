"""Telling an adapter how a reply should have been."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict
from urllib.parse import quote

from afterturn.pipeline.client.teaching import Teaching
from afterturn.pipeline.client.transport import Transport
from afterturn.schemas.lessons import Lesson


class Judgement(TypedDict, total=False):
    # The reply that was wanted: its text, or a message with `tool_calls`.
    better: str | Mapping[str, Any]
    comment: str
    rating: Literal[1, -1]
    reward: float


def send_feedback(transport: Transport, body: Mapping[str, Any]) -> Teaching:
    lessons = [Lesson(**each) for each in transport.call("POST", "/v1/feedback", dict(body))["lessons"]]
    return Teaching(transport, f"/v1/adapters/{quote(lessons[0].adapter)}/wait", lessons)
