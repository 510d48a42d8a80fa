"""Public sets of single requests, converted to the format of `training/agents`."""

import csv
import io
import json
import random
from collections import defaultdict
from pathlib import Path

from runnerup.selection import NO_TOOL
from training.cases import read_agents
from training.public.clones import Upstream, call, tool

SEAL_TOOLS = Upstream("fairyshine/Seal-Tools", "ce753ecd60ed08dd376984035de531ab8421f1c6")
TOOLBENCH = Upstream("THUNLP-MT/StableToolBench", "aa4ed9f4737ad98bd706663f01d63623c3427812")
CLINC = Upstream("clinc/oos-eval", "828f8093932c8fe6ca7936c3d2e52903b1c523de")
BANKING77 = Upstream(
    "PolyAI-LDN/task-specific-datasets", "57ec275d8078af65b7731c2a98be812d844a6d6b"
)
MCP_REGISTRY = Upstream(
    "toolsdk-ai/toolsdk-mcp-registry", "4bfe8262c554f8fb866b48cce910dd6ba20eece1"
)

CLINC_FITTED_DOMAINS = ["auto_and_commute", "credit_cards", "home", "kitchen_and_dining", "utility"]
"""The benchmark fits on these, so the model must never have seen them."""
_INTENTS_OFFERED, _INTENTS_ASKED, _AGENTS = 10, 8, 1000
_SEARCH_TOOLS = (
    tool("web_search", "Search the web.", ["query"]),
    tool("search", "A search engine. Useful for questions about current events.", ["query"]),
    tool("internet_lookup", "Find up-to-date information on any topic online.", ["q"]),
    tool("google", "Run a Google search and return the top results with snippets.", ["query"]),
    tool("ask_the_web", "Answer a factual question from the internet.", ["question"]),
    tool("duckduckgo_search", "", ["query"]),
    tool("search_web", "Returns titles, links and excerpts of pages that match.", ["keywords"]),
)
_SERVED_CHAT = {"tell_joke": "Fetch a random joke.", "fun_fact": "Get a piece of trivia."}


def seal_tools(clones):
    """A request for several calls becomes a dialogue that makes them one after another."""
    names = ("tool", "dev", "test_in_domain", "test_out_domain")
    files = SEAL_TOOLS.read(clones, *(f"Seal-Tools_Dataset/{name}.jsonl" for name in names))
    listed = files.pop("Seal-Tools_Dataset/tool.jsonl").splitlines()
    apis = {api["api_name"]: api for api in map(json.loads, listed)}
    by_field = defaultdict(list)
    for name, api in apis.items():
        by_field[api["field"]].append(name)
    draw = random.Random(0)
    for row in (json.loads(line) for file in files.values() for line in file.splitlines()):
        called = list(dict.fromkeys(made["api"] for made in row["calling"]))
        offered = dict.fromkeys([*called, draw.choice(by_field[apis[called[0]]["field"]])])
        arguments = {made["api"]: made["parameters"] for made in row["calling"]}
        turns = [{"user": row["query"]}]
        for position, name in enumerate(called):
            turns.append(call(name, arguments[name]) | {"also_right": called[position + 1 :]})
            turns.append({"result": json.dumps(dict.fromkeys(apis[name]["responses"], "ok"))})
        yield {
            "agent": row["id"],
            "tools": [_seal_tool(apis[name]) for name in offered],
            "dialogues": [[*turns, {"reply": ""}]],
        }


def _seal_tool(api):
    optional = [name for name in api["parameters"] if name not in api["required"]]
    return tool(api["api_name"], api["api_description"], api["required"], optional)


def toolbench(clones):
    files = TOOLBENCH.read(clones, "solvable_queries/test_instruction")
    for row in (row for file in files.values() for row in json.loads(file)):
        tools = {
            f"{api['tool_name']}.{api['api_name']}": api
            for api in row["api_list"]
            if [api["tool_name"], api["api_name"]] in row["relevant APIs"]
            or len(row["api_list"]) <= 5
        }
        right = [name for name in map(".".join, row["relevant APIs"]) if name in tools]
        if right:
            yield {
                "agent": str(row["query_id"]),
                "tools": [_toolbench_tool(name, api) for name, api in tools.items()],
                "dialogues": [
                    [{"user": row["query"]}, {"call": right[0], "also_right": right[1:]}]
                ],
            }


def _toolbench_tool(name, api):
    required, optional = (
        [argument["name"] for argument in api[f"{kind}_parameters"]]
        for kind in ("required", "optional")
    )
    return tool(name, api["api_description"] or "", required, optional)


def mcp_registry(clones):
    """Real servers' names and descriptions. The requests and arguments are model-written."""
    (file,) = MCP_REGISTRY.read(clones, "indexes/packages-list.json").values()
    servers = json.loads(file)
    for agent in read_agents(Path(__file__).with_name("mcp_requests.jsonl")):
        listed = servers[agent["agent"]]["tools"]
        required = agent.pop("required")
        yield agent | {"tools": [tool(n, listed[n]["description"], required[n]) for n in required]}


def clinc(clones):
    """A general question, or a request for a joke, needs a tool only where one serves it."""
    files = CLINC.read(clones, "data/data_full.json", "data/domains.json")
    rows, texts = json.loads(files["data/data_full.json"]), defaultdict(list)
    for text, intent in rows["train"]:
        texts[intent].append(text)
    domains = json.loads(files["data/domains.json"])
    kept = [
        intents
        for domain, intents in domains.items()
        # Small talk, and talk about the assistant, call for no tool.
        if domain not in (*CLINC_FITTED_DOMAINS, "small_talk", "meta")
    ]
    chat = [text for i in domains["small_talk"] if i not in _SERVED_CHAT for text in texts[i]]
    draw = random.Random(0)
    for number in range(_AGENTS):
        intents = draw.choice(kept)
        others = [text for other in kept if other != intents for text in texts[draw.choice(other)]]
        questions = [text for text, _ in draw.sample(rows["oos_train"] + rows["oos_val"], 2)]
        agent = _intent_agent(number, intents, texts, [draw.choice(chat)], draw)
        if draw.random() < 0.5:
            _serve(agent, draw.choice(_SEARCH_TOOLS), questions)
        else:
            agent["openings"][NO_TOOL] += [draw.choice(others), questions[0]]
        if draw.random() < 0.3:
            name = draw.choice(list(_SERVED_CHAT))
            _serve(agent, tool(name, _SERVED_CHAT[name]), [draw.choice(texts[name])])
        yield agent | {"unserved": dict.fromkeys(agent["openings"], True)}


def _serve(agent, added, texts):
    agent["tools"].append(added)
    agent["openings"][added["name"]] = texts


def banking77(clones):
    (table,) = BANKING77.read(clones, "banking_data/train.csv").values()
    texts = defaultdict(list)
    for row in csv.DictReader(io.StringIO(table.decode())):
        texts[row["category"]].append(row["text"])
    draw = random.Random(0)
    for number in range(_AGENTS):
        yield _intent_agent(number, list(texts), texts, [], draw)


def _intent_agent(number, intents, texts, unserved, draw):
    """These sets name their intents and describe none, so the name must do."""
    offered = draw.sample(intents, _INTENTS_OFFERED)
    openings = {name: [draw.choice(texts[name])] for name in offered[:_INTENTS_ASKED]}
    tools = [tool(name, name.replace("_", " ") if number % 2 else "") for name in offered]
    return {"agent": str(number), "tools": tools, "openings": openings | {NO_TOOL: unserved}}
