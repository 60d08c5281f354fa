"""Calls that a framework pauses, hands off, retries or leaves to the application."""

import asyncio
import json
import warnings

import agents
import models
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import sayso
from sayso.langchain import GateMiddleware
from sayso.openai_agents import gate_agent
from sayso.policies import AllowAll, DenyAll, RateLimit
from sayso.pydantic_ai import GateCapability

CONFIG = {"configurable": {"thread_id": "1"}}


def ask(context):
    return context.tool != "pay" or sayso.Decision.ask("it pays")


def coded(*policies, journal=None):
    return sayso.Gate(model="none", policies=policies, journal=journal)


def payer(ran, fails=False):
    def pay(n: int) -> str:
        """Pay."""
        ran.append(n)
        if fails:
            raise TimeoutError
        return "paid"

    return pay


def in_turn(*calls, namespace=None):
    wishes = [function_call(name, json.dumps(own), call_id=f"{name}-{n}") for n, (name, own) in enumerate(calls)]
    for wish in wishes:
        wish.namespace = namespace
    return ScriptedModel([*([wish] for wish in wishes), [assistant_message("done")]])


def approving(agent, **options):
    result = asyncio.run(agents.Runner.run(agent, "Go"))
    while result.interruptions:
        state = result.to_state()
        for item in result.interruptions:
            state.approve(item, **options)
        result = asyncio.run(agents.Runner.run(agent, state))


def test_an_approved_tool_in_a_namespace_is_held_to_its_limit():
    ran, gate = [], coded(ask, RateLimit("all", calls=1, per=3600), journal=sayso.Journal.in_memory())
    tools = agents.tool_namespace(name="billing", description="Billing.", tools=[agents.function_tool(payer(ran))])
    model = in_turn(("pay", {"n": 1}), ("pay", {"n": 2}), namespace="billing")
    approving(gate_agent(gate, agents.Agent(name="a", tools=tools, model=model)))
    assert ran == [1]


@pytest.mark.parametrize("needs_approval", [False, lambda *_: False])
def test_always_approving_does_not_answer_the_queue(needs_approval):
    ran, gate = [], coded(ask, journal=sayso.Journal.in_memory())
    tools = [agents.function_tool(payer(ran), needs_approval=needs_approval)]
    agent = agents.Agent(name="a", tools=tools, model=in_turn(("pay", {"n": 1}), ("pay", {"n": 2})))
    approving(gate_agent(gate, agent), always_approve=True)
    assert ran == [1]


@pytest.mark.parametrize("is_gated_first", [False, True])
def test_an_agent_that_is_handed_off_to_is_gated_once(is_gated_first):
    ran, gate = [], coded(RateLimit("all", calls=1, per=3600))
    model = in_turn(("pay", {"n": 1}), ("pay", {"n": 2}))
    second = agents.Agent(name="b", tools=[agents.function_tool(payer(ran))], model=model)
    second = gate_agent(gate, second) if is_gated_first else second
    first = agents.Agent(name="a", handoffs=[second], model=in_turn(("transfer_to_b", {})))
    second.handoffs.append(first)
    approving(gate_agent(gate, first))
    assert ran == [1]


@pytest.mark.parametrize(
    "reach", [lambda it: {"handoffs": [agents.handoff(it)]}, lambda it: {"tools": [it.as_tool("b", "Pays.")]}]
)
def test_an_inner_agent_that_cannot_be_reached_is_named_until_it_is_gated(reach):
    gate, inner = coded(), agents.Agent(name="b", tools=[agents.function_tool(payer([]))])
    with pytest.warns(UserWarning, match="the tools of b"):
        gate_agent(gate, agents.Agent(name="a", **reach(inner)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        inner = gate_agent(gate, inner)
        gate_agent(gate, agents.Agent(name="a", **reach(inner)))


def test_an_agent_that_pauses_as_a_tool_is_charged_once():
    ran, journal = [], sayso.Journal.in_memory()
    gate = coded(ask, journal=journal)
    inner = agents.Agent(name="b", tools=[agents.function_tool(payer(ran))], model=in_turn(("pay", {"n": 1})))
    tools = [gate_agent(gate, inner).as_tool("b", "Pays.")]
    approving(gate_agent(gate, agents.Agent(name="a", tools=tools, model=in_turn(("b", {"input": "Go"})))))
    assert ran == [1] and [own.tool for own in journal.records()] == ["b", "pay", "pay"]


def by_langchain(gate, tool, saver):
    model = models.for_langchain(("pay", {"n": 1}))
    return create_agent(model, [tool], middleware=[GateMiddleware(gate)], checkpointer=saver)


@pytest.mark.parametrize(("has_journal", "restarts"), [(False, False), (True, False), (True, True)])
def test_a_retry_of_a_failed_tool_does_not_use_its_approval_again(has_journal, restarts):
    ran, saver, gate = [], InMemorySaver(), coded(ask, journal=sayso.Journal.in_memory() if has_journal else None)
    agent = by_langchain(gate, payer(ran, fails=True), saver)
    agent.invoke({"messages": "Go"}, CONFIG)
    with pytest.raises(TimeoutError):
        agent.invoke(Command(resume=True), CONFIG)
    agent = by_langchain(gate, payer(ran, fails=True), saver) if restarts else agent
    assert agent.invoke(None, CONFIG)["messages"][2].status == "error" and ran == [1]


@pytest.mark.parametrize("kind", ["approve", "reject", "edit", "respond"])
@pytest.mark.parametrize("later", [ask, AllowAll()])
def test_only_a_yes_runs_a_call_after_a_restart(kind, later):
    ran, saver, journal = [], InMemorySaver(), sayso.Journal.in_memory()
    by_langchain(coded(ask, journal=journal), payer(ran), saver).invoke({"messages": "Go"}, CONFIG)
    resume = Command(resume={"decisions": [{"type": kind}]})
    by_langchain(coded(later, journal=journal), payer(ran), saver).invoke(resume, CONFIG)
    assert ran == [1] * (kind == "approve")


@pytest.mark.parametrize(("policy", "calls"), [(DenyAll(), 0), (ask, 0), (RateLimit("all", calls=1, per=3600), 1)])
def test_only_an_allowed_call_is_left_to_the_application(policy, calls):
    tools = pydantic_ai.ExternalToolset([pydantic_ai.ToolDefinition(name="pay")])
    agent = pydantic_ai.Agent(
        models.for_pydantic_ai(("pay", {"n": 1})),
        toolsets=[tools],
        capabilities=[GateCapability(coded(policy))],
        output_type=[str, pydantic_ai.DeferredToolRequests],
    )
    assert len(getattr(asyncio.run(agent.run("Go")).output, "calls", [])) == calls
