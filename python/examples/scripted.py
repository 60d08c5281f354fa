"""Stands in for a model, so that the examples run offline through aisuite's own `Runner`."""

import json
from collections.abc import Callable
from typing import Any

import aisuite
from aisuite.framework.chat_completion_response import ChatCompletionResponse
from aisuite.framework.message import Message

from sayso.aisuite import GatePolicy

Wish = tuple[str, dict[str, Any]]


class Provider:
    """Makes some calls, and then repeats what it was told of each."""

    def __init__(self, *calls: Wish) -> None:
        self.calls = calls

    def chat_completions_create(self, model: str, messages: list[Any], **_: object) -> ChatCompletionResponse:
        told = [own["content"] for own in messages if isinstance(own, dict) and own["role"] == "tool"]
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in self.calls]
        calls = [{"id": f"call-{n}", "type": "function", "function": own} for n, own in enumerate(functions)]
        response = ChatCompletionResponse()
        reply = {"content": "\n".join(told)} if told else {"tool_calls": calls}
        response.choices[0].message = Message.model_validate({"role": "assistant", **reply})
        return response


def client(*calls: Wish) -> aisuite.Client:
    own = aisuite.Client()
    own.providers["openai"] = Provider(*calls)
    return own


def run(policy: GatePolicy, tools: list[Callable[..., str]], *calls: Wish, **options: Any) -> None:
    """Prints what the model is told of each call."""
    agent = aisuite.Agent(name="assistant", model="openai:scripted", tools=tools)
    result = aisuite.Runner.run_sync(agent, "Get to work", client=client(*calls), tool_policy=policy, **options)
    print(result.final_output)
