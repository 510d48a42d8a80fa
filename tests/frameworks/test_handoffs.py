"""One option for each agent that a handoff can lead to, and a supervisor's workers."""

import asyncio
import re

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent

from tests.conformance.drivers.llama_index import LlamaIndexOpenAI
from tests.support.scripted import run, script
from tests.support.shop import MESSAGE, buy, check_orders, search
from tests.support.wires import FREE

AGENTS = {"sales": "Takes orders, and it's {quick}.", "support": 'Mends what is "broken".'}


def hands_to(agent):
    return "handoff", {"to_agent": agent, "reason": "It fits."}


def workflow(chat, targets=None, kind=FunctionAgent, streaming=True, **options):
    llm = LlamaIndexOpenAI(chat.url).llm
    alike = {"llm": llm, "tools": [search], "streaming": streaming}
    desk = kind(name="desk", description="Greets.", can_handoff_to=targets, **alike)
    others = [
        FunctionAgent(name=name, description=about, can_handoff_to=[], **alike)
        for name, about in AGENTS.items()
    ]
    return lambda: AgentWorkflow([desk, *others], root_agent="desk", **options).run(MESSAGE)


def descriptions(decisions, having):
    asked = (request.json["questions"][0]["choices"] for request in decisions.requests)
    menus = ({each["value"]: each["description"] for each in choices} for choices in asked)
    return next(menu for menu in menus if having in menu)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("prompt", [None, "Pay {{'a': 1}} to pass it on: {agent_info}"])
def test_a_wrong_target_shows(prompt, streaming, chat, decisions, traced):
    start = workflow(chat, streaming=streaming, handoff_prompt=prompt)
    script(chat, hands_to("support"), "Done.")
    run(start)
    untouched, chat.requests[:] = [request.body for request in chat.requests], []
    script(chat, hands_to("support"), "Done.")
    decisions.answer({"handoff:sales": 0.9}, confidence=0.9)
    traced.start()

    run(start)

    assert [request.body for request in chat.requests] == untouched
    first, second = traced.selections()
    assert set(first["options"]) == {"search", "handoff:sales", "handoff:support", "(none)"}
    assert (first["called"], first["agreed"], first["writes"]) == (("handoff:support",), False, ())
    assert (first["agent"], second["agent"]) == ("desk", "support")
    menu = descriptions(decisions, "handoff:sales")
    assert {name: menu[f"handoff:{name}"] for name in AGENTS} == AGENTS


def test_a_react_agent_hands_off_too(chat, traced):
    action = 'Thought: So.\nAction: handoff\nAction Input: {"to_agent": "sales", "reason": "x"}'
    script(chat, action, "Done.")
    traced.start()

    run(workflow(chat, kind=ReActAgent))

    assert traced.values("called")[0] == ("handoff:sales",)
    assert traced.values("agent") == ["desk", "sales"]


def test_a_made_up_target_stays_off_the_span(chat, traced):
    script(chat, hands_to("Jane Doe"), "Done.")
    traced.start()

    run(workflow(chat))

    assert traced.values("called")[0] == ("handoff",)


@pytest.mark.parametrize("mode", ["gate", "verify"])
@pytest.mark.parametrize(
    ("targets", "pick", "never_force", "forced", "outcome"),
    [
        (None, "handoff:sales", "", None, "blocked"),
        (None, "search", "", "search", None),
        (["sales"], "handoff:sales", "", "handoff", None),
        (["sales"], "handoff:sales", "handoff", None, "never_force"),
        (["sales"], "handoff:sales", "handoff:sales", None, "never_force"),
    ],
)
def test_a_handoff_is_enforced_only_where_that_fixes_its_target(
    mode, targets, pick, never_force, forced, outcome, chat, decisions, traced
):
    own = ["Hello."] * (mode == "verify" or not forced)
    script(chat, *own, hands_to("sales"), "Done.")
    decisions.answer({pick: 0.9}, confidence=0.9)
    traced.start(mode=mode, never_force=never_force, allow_force="")

    run(workflow(chat, targets))

    assert [choice for choice in chat.choices if choice != FREE] == [forced] * bool(forced)
    first = traced.selections()[0]
    assert first["outcome"] == (outcome or {"gate": "forced", "verify": "redone"}[mode])
    assert first["called"] == (pick if forced else "(none)",)


def team(chat, prompt=None, **options):
    create_supervisor = pytest.importorskip("langgraph_supervisor").create_supervisor
    from langgraph.prebuilt import create_react_agent

    model = ChatOpenAI(model="gpt-test", base_url=chat.url, api_key="test")
    sales = create_agent(model, [search, buy], name="sales")
    support = create_react_agent(model, [check_orders], name="support")
    return create_supervisor([sales, support], model=model, prompt=prompt, **options).compile()


ASKED = {"messages": [("user", MESSAGE)]}
TO_SALES, TO_SUPPORT = ("transfer_to_sales", {}), ("transfer_to_support", {})


def sure_only_of_buying(decisions):
    decisions.answer({"buy": 0.6, None: 0.39}, confidence=0.9)
    spread = decisions.spread_over
    decisions.spread_over = lambda options: (
        spread(options) if "buy" in options else {o: float(o == "reply_to_user") for o in options}
    )


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_a_workers_first_choice_is_gated(is_async, chat, decisions, traced):
    sure_only_of_buying(decisions)
    script(chat, TO_SUPPORT, "No orders.", TO_SALES, "Hello.", "Bought.", "Done.")
    traced.start(mode="gate")
    graph = team(chat)

    asyncio.run(graph.ainvoke(ASKED)) if is_async else graph.invoke(ASKED)

    assert chat.choices == [FREE, FREE, FREE, "buy", FREE, FREE]
    assert [(s["agent"], s["step"], s.get("blocked_by")) for s in traced.selections()] == [
        ("supervisor", 0, None),
        ("support", 1, None),
        ("supervisor", 3, "later_step"),
        ("sales", 4, None),
        ("sales", 5, "later_step"),
        ("supervisor", 6, "later_step"),
    ]


@pytest.mark.parametrize("output_mode", ["last_message", "full_history"])
def test_a_worker_that_is_asked_again_is_not_forced_again(output_mode, chat, decisions, traced):
    sure_only_of_buying(decisions)
    script(chat, TO_SALES, "Hello.", "Found.", TO_SALES, "As I said.", "Done.")
    traced.start(mode="gate")

    team(chat, output_mode=output_mode).invoke(ASKED)

    assert chat.choices == [FREE, "buy", FREE, FREE, FREE, FREE]


def test_a_supervisors_handoffs_are_described_by_their_agents(chat, decisions, traced):
    script(chat, "Hello.")
    traced.start()

    team(chat).invoke(ASKED)

    assert traced.only()["writes"] == ()
    menu = descriptions(decisions, "transfer_to_sales")
    assert search.__doc__ in menu["transfer_to_sales"]
    assert buy.__doc__ in menu["transfer_to_sales"]
    assert menu["transfer_to_support"] == check_orders.__doc__
    assert b"Ask agent 'sales' for help" in chat.requests[0].body
    assert buy.__doc__.encode() not in chat.requests[0].body


def test_or_else_by_the_instructions(chat, decisions, traced):
    script(chat, "Hello.")
    graph = team(
        chat, "You lead a sales agent and a support agent. For a late parcel, use support."
    )
    traced.start()  # Too late to see the agents.

    graph.invoke(ASKED)

    traced.only()
    menu = descriptions(decisions, "transfer_to_sales")
    assert menu["transfer_to_support"].endswith("For a late parcel, use support.")


def test_a_swarms_handoffs_are_no_writes_in_any_words(chat, traced):
    swarm = pytest.importorskip("langgraph_swarm")
    script(chat, TO_SALES, "Hello.", "Bought.")
    traced.start(mode="gate")
    model = ChatOpenAI(model="gpt-test", base_url=chat.url, api_key="test")
    handoff = swarm.create_handoff_tool(agent_name="sales", description="Send them to the till.")
    agents = [create_agent(model, [handoff], name="desk"), create_agent(model, [buy], name="sales")]

    swarm.create_swarm(agents, default_active_agent="desk").compile().invoke(ASKED)

    assert traced.values("writes") == [(), ("buy",), ("buy",)]
    assert chat.choices[1:] == ["buy", FREE]


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_observing_a_team_changes_no_request(is_async, chat, traced):
    def requests_of_a_run():
        script(chat, TO_SALES, "Hello.", "Done.")
        chat.requests.clear()
        graph = team(chat)
        asyncio.run(graph.ainvoke(ASKED)) if is_async else graph.invoke(ASKED)
        # The library makes up a UUID for each call that hands back.
        return [re.sub(rb"[0-9a-f-]{36}", b"", request.body) for request in chat.requests]

    untouched = requests_of_a_run()
    traced.start()

    assert requests_of_a_run() == untouched
    assert traced.values("agent") == ["supervisor", "sales", "supervisor"]
