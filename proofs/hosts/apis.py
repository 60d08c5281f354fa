"""The four model APIs, cut down to streaming one tool call or one closing word."""

import json
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call for the model to make. Text arguments are for free-form tools such as `apply_patch`."""

    tool: str
    arguments: Json | str


@dataclass(frozen=True)
class Api:
    path: str
    results: Callable[[Json], list[Json]]
    """The tool results that a request carries, oldest first."""
    stream: Callable[[Call | None], Iterator[str]]
    """The server-sent events that make the call, or that end the turn if there is none."""


def _data(body: Json) -> str:
    return f"data: {json.dumps(body)}\n\n"


def _event(kind: str, **body: Any) -> str:
    return f"event: {kind}\n" + _data({"type": kind, **body})


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def _messages_results(request: Json) -> list[Json]:
    contents = (message["content"] for message in request["messages"] if isinstance(message["content"], list))
    return [block for content in contents for block in content if block["type"] == "tool_result"]


def _messages_stream(call: Call | None) -> Iterator[str]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "Done."}
    if call:
        block = {"type": "tool_use", "id": _id("toolu"), "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    yield _event("message_start", message=message)
    yield _event("content_block_start", index=0, content_block=block)
    yield _event("content_block_delta", index=0, delta=delta)
    yield _event("content_block_stop", index=0)
    yield _event("message_delta", delta={"stop_reason": "tool_use" if call else "end_turn"}, usage=usage)
    yield _event("message_stop")


def _responses_results(request: Json) -> list[Json]:
    return [item for item in request["input"] if item.get("type", "").endswith("_call_output")]


def _responses_stream(call: Call | None) -> Iterator[str]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if call:
        item = {"call_id": _id("call"), "name": call.tool}
        if isinstance(call.arguments, str):
            item |= {"type": "custom_tool_call", "input": call.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
    response = {"id": _id("resp")}
    yield _event("response.created", response=response)
    yield _event("response.output_item.done", item=item)
    yield _event("response.completed", response=response)


def _generate_results(request: Json) -> list[Json]:
    return [part for content in request["contents"] for part in content["parts"] if "functionResponse" in part]


def _generate_stream(call: Call | None) -> Iterator[str]:
    part = {"functionCall": {"name": call.tool, "args": call.arguments}} if call else {"text": "Done."}
    yield _data({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})


def _chat_results(request: Json) -> list[Json]:
    return [message for message in request["messages"] if message["role"] == "tool"]


def _chat_stream(call: Call | None) -> Iterator[str]:
    delta: Json = {"role": "assistant", "content": "Done."}
    if call:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        tool_call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [tool_call]}
    chunk = {"id": _id("chat"), "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    yield _data({**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
    yield _data({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]})
    yield "data: [DONE]\n\n"


MESSAGES = Api("/v1/messages", _messages_results, _messages_stream)
RESPONSES = Api("/v1/responses", _responses_results, _responses_stream)
GENERATE = Api(":streamGenerateContent", _generate_results, _generate_stream)
CHAT = Api("/chat/completions", _chat_results, _chat_stream)
