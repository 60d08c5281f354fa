"""For each framework, a model that makes some calls and then repeats what it was told of them."""

import json

from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel


def for_openai_agents(*calls):
    def repeat(request):
        return [assistant_message("\n".join(str(item["output"]) for item in request.input if "output" in item))]

    wishes = [function_call(name, json.dumps(own), call_id=f"call-{n}") for n, (name, own) in enumerate(calls)]
    return ScriptedModel([wishes, ModelStep.respond(repeat)])


def for_langchain(*calls):
    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            told = [message.text for message in messages if message.type == "tool"]
            wishes = [{"name": name, "args": own, "id": f"call-{n}"} for n, (name, own) in enumerate(calls)]
            return ChatResult(
                generations=[ChatGeneration(message=AIMessage("\n".join(told), tool_calls=[] if told else wishes))]
            )

    return Model()


def for_pydantic_ai(*calls):
    def reply(messages, _):
        told = [str(part.content) for own in messages for part in own.parts if isinstance(part, ToolReturnPart)]
        wishes = [ToolCallPart(name, own, f"call-{n}") for n, (name, own) in enumerate(calls)]
        return ModelResponse([TextPart("\n".join(told))] if told else wishes)

    return FunctionModel(reply)
