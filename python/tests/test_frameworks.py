"""Each framework's real loop. A driver puts each pause to `answer`, and returns what the model was told."""

import asyncio
from functools import partial

import agents
import aisuite
import models
import pydantic
import pydantic_ai
import pytest
import scripted
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

import sayso
from sayso.aisuite import GatePolicy
from sayso.langchain import GateMiddleware
from sayso.openai_agents import gate_agent
from sayso.policies import RateLimit
from sayso.pydantic_ai import GateCapability

POLICY = "Never create or change `blocked.txt`. Ask before creating or changing `held.txt`."


def by_aisuite(gate, tool, calls, answer):
    agent = aisuite.Agent(name="a", model="openai:scripted", tools=[tool])
    policy = GatePolicy(gate, on_ask=lambda _: answer())
    return aisuite.Runner.run_sync(agent, "Go", client=scripted.client(*calls), tool_policy=policy).final_output


def by_openai_agents(gate, tool, calls, answer, looks_first=False, **options):
    tools = [agents.function_tool(tool, **options)]
    agent = gate_agent(gate, agents.Agent(name="a", model=models.for_openai_agents(*calls), tools=tools))
    execution = agents.ToolExecutionConfig(pre_approval_tool_input_guardrails=looks_first)
    run = partial(agents.Runner.run, agent, run_config=agents.RunConfig(tool_execution=execution))
    result = asyncio.run(run("Go"))
    while result.interruptions:
        state = result.to_state()
        for item in result.interruptions:
            (state.approve if answer() else state.reject)(item)
        result = asyncio.run(run(state))
    return result.final_output


def by_langchain(gate, tool, calls, answer, is_async=False):
    middleware = [GateMiddleware(gate)]
    agent = create_agent(models.for_langchain(*calls), [tool], middleware=middleware, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}

    def run(start):
        return asyncio.run(agent.ainvoke(start, config)) if is_async else agent.invoke(start, config)

    result = run({"messages": "Go"})
    while asks := result.get("__interrupt__"):
        result = run(
            Command(resume={ask.id: {"decisions": [{"type": "approve" if answer() else "reject"}]} for ask in asks})
        )
    return result["messages"][-1].text


def by_pydantic_ai(gate, tool, calls, answer):
    outputs = [str, pydantic_ai.DeferredToolRequests]
    agent = pydantic_ai.Agent(
        models.for_pydantic_ai(*calls), tools=[tool], capabilities=[GateCapability(gate)], output_type=outputs
    )
    result = asyncio.run(agent.run("Go"))
    while not isinstance(result.output, str):
        results = pydantic_ai.DeferredToolResults(
            approvals={own.tool_call_id: answer() for own in result.output.approvals}
        )
        result = asyncio.run(agent.run(message_history=result.all_messages(), deferred_tool_results=results))
    return result.output


DRIVERS = {
    "aisuite": by_aisuite,
    "openai": by_openai_agents,
    "openai, looking first": partial(by_openai_agents, looks_first=True),
    "langchain": by_langchain,
    "langchain, async": partial(by_langchain, is_async=True),
    "pydantic": by_pydantic_ai,
}
each_framework = pytest.mark.parametrize("drive", DRIVERS.values(), ids=DRIVERS)


class Options(pydantic.BaseModel):
    encoding: str = "utf-8"


def writer(ran):
    def write_file(path: str = "blocked.txt", content: str = "x", options: Options | None = None) -> str:
        """Write a file."""
        ran.append(path)
        return f"wrote {path}"

    return write_file


def write(path):
    return "write_file", {"path": path, "options": {}}


def never():
    pytest.fail("nobody should be asked")


@each_framework
def test_an_allowed_tool_runs_and_a_blocked_one_does_not(drive):
    ran = []
    told = drive(
        sayso.Gate(markdown=POLICY),
        writer(ran),
        [write("allowed.txt"), write("blocked.txt"), ("write_file", {})],
        never,
    )
    assert ran == ["allowed.txt"]
    assert "wrote allowed.txt" in told and told.count("Never create or change") == 2


@each_framework
@pytest.mark.parametrize("has_journal", [False, True])
@pytest.mark.parametrize("approves", [False, True])
def test_a_held_tool_runs_only_once_approved_and_is_charged_once(drive, has_journal, approves):
    ran, seen = [], []
    journal = sayso.Journal.in_memory() if has_journal else None
    gate = sayso.Gate(markdown=POLICY, policies=[RateLimit("all", calls=3, per=3600)], journal=journal)
    drive(gate, writer(ran), [write("allowed.txt"), write("held.txt")], lambda: seen.append(list(ran)) or approves)
    assert len(seen) == 1 and "held.txt" not in seen[0]
    assert sorted(ran) == ["allowed.txt", "held.txt"][: 1 + approves]
    assert sum(bool(gate.check(*write("allowed.txt"))) for _ in range(3)) == 3 - len(ran)
    if journal and approves:
        assert not journal.pending() and [own.review.approved for own in journal.records(outcome="ask")] == [True]


@each_framework
def test_an_approval_from_the_queue_is_spent_once(drive):
    class Paused(Exception):
        pass

    def walk_away():
        raise Paused

    ran, journal = [], sayso.Journal.in_memory()
    run = partial(drive, sayso.Gate(markdown=POLICY, journal=journal), writer(ran), [write("held.txt")], walk_away)
    with pytest.raises(Paused):
        run()
    journal.approve(journal.pending()[0].id)
    run()
    with pytest.raises(Paused):
        run()
    assert ran == ["held.txt"]


@pytest.mark.parametrize("path", ["allowed.txt", "held.txt"])
@pytest.mark.parametrize("framework", ["openai", "langchain", "pydantic"])
def test_a_tool_that_pauses_by_itself_is_charged_once(framework, path):
    ran = []

    def for_langchain(path: str) -> str:
        """Write a file."""
        return str(interrupt("sure?") and ran.append(path))

    def for_pydantic(ctx: pydantic_ai.RunContext, path: str) -> str:
        if not ctx.tool_call_approved:
            raise pydantic_ai.ApprovalRequired
        return str(ran.append(path))

    tool, drive = {
        "openai": (writer(ran), partial(by_openai_agents, looks_first=True, needs_approval=True)),
        "langchain": (for_langchain, by_langchain),
        "pydantic": (for_pydantic, by_pydantic_ai),
    }[framework]
    tool.__name__ = "write_file"
    gate = sayso.Gate(
        markdown=POLICY, policies=[RateLimit("all", calls=1, per=3600)], journal=sayso.Journal.in_memory()
    )
    drive(gate, tool, [("write_file", {"path": path})], lambda: True)
    assert ran == [path] and not gate.check(*write("allowed.txt"))


def test_aisuite_completions_carry_the_verdict_and_deny_an_ask_that_nobody_hears():
    ran, seen = [], []
    tool = aisuite.tool(writer(ran), metadata=aisuite.ToolMetadata(category="files"))
    gate = sayso.Gate(markdown=POLICY, policies=[lambda context: not seen.append(context)])
    response = scripted.client(write("held.txt")).chat.completions.create(
        "openai:scripted",
        [{"role": "user", "content": "Go"}],
        tools=[tool],
        max_turns=2,
        tool_policy=GatePolicy(gate),
        tool_policy_context={"agent_name": "a", "tags": ["t"], "metadata": {"tier": "pro"}, "trace_id": "7"},
    )
    [event], [context] = response.tool_policy_events, seen
    assert not ran and not event["allowed"] and "held.txt" in event["metadata"]["rule"]["text"]
    assert all(event["metadata"][key] for key in ("id", "time", "answers"))
    assert (context.agent, context.tags, context.metadata, context.trace_id) == ("a", ["t"], {"tier": "pro"}, "7")
    assert context.tool_metadata.category == "files"


def test_aisuites_own_policies_are_policies():
    outcomes = {
        aisuite.AllowAllToolPolicy(): "allow",
        aisuite.DenyAllToolPolicy("closed"): "block",
        aisuite.AllowToolsPolicy(["look"]): "allow",
        aisuite.AllowToolsPolicy(["other"]): "block",
        aisuite.RequireApprovalPolicy(lambda context: context.arguments["n"] == 1): "allow",
        (lambda _: aisuite.ToolPolicyDecision(allowed="block")): "ask",
    }
    assert {
        own: sayso.Gate(model="none", policies=[own]).check("look", {"n": 1}).outcome for own in outcomes
    } == outcomes


def test_tools_beyond_the_gate_are_named():
    with pytest.warns(UserWarning, match="web_search"):
        gate_agent(sayso.Gate(model="none"), agents.Agent(name="a", tools=[agents.WebSearchTool()]))


@each_framework
def test_a_default_is_judged_at_any_depth(drive):
    class Target(pydantic.BaseModel):
        path: str = "blocked.txt"

    def write_file(edits: list[Target]) -> str:
        """Write files."""
        pytest.fail("it ran")

    gate = sayso.Gate(
        model="none", policies=[lambda context: context.arguments != {"edits": [{"path": "blocked.txt"}]}]
    )
    assert "denied by policy" in drive(gate, write_file, [("write_file", {"edits": [{}]})], never)


def test_an_openai_tool_with_its_own_callback_runs_once_approved():
    async def no_need(*_):
        return False

    ran, gate = [], sayso.Gate(markdown=POLICY, journal=sayso.Journal.in_memory())
    by_openai_agents(gate, writer(ran), [write("held.txt")], lambda: True, needs_approval=no_need)
    assert ran == ["held.txt"]


@pytest.mark.parametrize("paths", [["held.txt"], ["held.txt", "allowed.txt"]])
def test_a_tool_node_pauses_only_for_a_call_that_is_alone(paths):
    ran, middleware, config = [], GateMiddleware(sayso.Gate(markdown=POLICY)), {"configurable": {"thread_id": "1"}}
    graph = StateGraph(MessagesState).add_node(
        "tools", ToolNode([writer(ran)], wrap_tool_call=middleware.wrap_tool_call)
    )
    graph = graph.set_entry_point("tools").compile(InMemorySaver())
    result = graph.invoke({"messages": [models.for_langchain(*map(write, paths)).invoke("Go")]}, config)
    if len(paths) == 1:
        graph.invoke(Command(resume=True), config)
    else:
        assert "alone" in result["messages"][1].text and "__interrupt__" not in result
    assert ran == paths[-1:]


@pytest.mark.parametrize(("later", "approves"), [("Never force-push.", False), (POLICY, False), (POLICY, True)])
def test_an_answer_holds_after_a_restart(later, approves):
    ran, saver, config = [], InMemorySaver(), {"configurable": {"thread_id": "1"}}
    for policy, start in [(POLICY, {"messages": "Go"}), (later, Command(resume=approves))]:
        model, middleware = models.for_langchain(write("held.txt")), [GateMiddleware(sayso.Gate(markdown=policy))]
        create_agent(model, [writer(ran)], middleware=middleware, checkpointer=saver).invoke(start, config)
    assert ran == ["held.txt"] * approves


@pytest.mark.parametrize(
    "policy",
    [
        lambda context: context.tool_metadata is not None and context.tool_metadata.metadata["team"] == "web",
        lambda context: context.metadata["user"].is_active,
    ],
)
@pytest.mark.parametrize("is_let_in", [False, True])
def test_an_aisuite_policy_sees_through_the_gate_what_it_would_see_without(policy, is_let_in):
    class User:
        is_active = is_let_in

    about = aisuite.ToolMetadata(metadata={"team": "web"}) if is_let_in else None
    context = aisuite.ToolPolicyContext("a", "look", {}, None, None, None, [], {"user": User()}, [], None, about)
    decision = GatePolicy(sayso.Gate(model="none", policies=[policy])).evaluate(context)
    assert decision.metadata["outcome"] == ("allow" if is_let_in else "block")
