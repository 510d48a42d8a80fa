"""Public sets of runs in which one call leads to the next, in the format of `training/agents`."""

import ast
import json
from collections import defaultdict

import yaml

from training.public.clones import Upstream, call, in_parts, tool

TASKMASTER = Upstream(
    "google-research-datasets/Taskmaster", "d92cb6af3005f1dc09c39e75e7daf4a04905e00b"
)
STATE_BENCH = Upstream("microsoft/STATE-Bench", "5644b1838d96bc4483da29642d058ecaa6f80f7f")
EVA = Upstream("ServiceNow/eva", "997ae977d942f67d67e9a778c93f5a27258cf7b9")
NESTFUL = Upstream("IBM/NESTFUL", "053cbde0446dddd31e8293f179085e1b39ab79b5")

# Taskmaster describes none of its tools. These descriptions are model-written.
_COFFEE_TOOLS = (
    tool("get_menu_items", "Look up drinks on the menu by name.", ["query"]),
    tool("get_addons", "Look up milks, syrups and other options for a drink or order.", ["query"]),
    tool("add_order_item", "Add a drink to the order.", ["menu_item_id"]),
    tool("get_order_details", "Show the order to the customer to confirm.", ["order_id"]),
    tool("finish_order", "Send a confirmed order to the coffee bar.", ["order_id"]),
    tool("show_menu", "Display the whole menu."),
    tool("update_order", "Change an option of the whole order, such as to go.", ["order_id"]),
    tool("update_order_item", "Change a drink that is in the order.", ["order_item_id"]),
)
_NESTFUL_SPARE_TOOLS, _NESTFUL_FIELDS = 3, 6


def taskmaster(clones):
    (file,) = TASKMASTER.read(clones, "TM-4-2024/data/data_07.json").values()
    dialogues = [list(_taskmaster_turns(each["utterances"])) for each in json.loads(file)]
    return in_parts("coffee", list(_COFFEE_TOOLS), dialogues)


def _taskmaster_turns(utterances):
    for utterance in utterances:
        yield {"user" if utterance["speaker"] == "user" else "reply": utterance["text"]}
        notes = {(n["name"], n["context"]): n["value"] for n in utterance.get("annotations", [])}
        for (kind, context), value in notes.items():
            if kind == "api_call":
                yield {"call": value, "arguments": notes.get(("request", context), "{}")}
                yield {"result": notes.get(("response", context.replace("call", "response")), "")}


def state_bench(clones):
    runs = defaultdict(list)
    for path, file in STATE_BENCH.read(clones, "datasets/train_task_trajectories").items():
        runs[path.split("/")[2]].append(list(_state_bench_turns(json.loads(file)["conversation"])))
    for domain, dialogues in runs.items():
        (source,) = STATE_BENCH.read(clones, f"state_bench/domains/{domain}/tools.py").values()
        yield from in_parts(domain, list(_declared_tools(source)), dialogues)


def _state_bench_turns(messages):
    for message in messages:
        for made in message.get("tool_calls") or []:
            yield call(made["name"], made["arguments"])
            yield {"result": json.dumps(made["result"])}
        if message["role"] != "system":
            yield {"user" if message["role"] == "user" else "reply": message["content"] or ""}


def _declared_tools(source):
    """Read from the module's syntax, so that none of its code runs."""

    def fields(node):
        return {key.value: value for key, value in zip(node.keys, node.values, strict=True)}

    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Dict) and "parameters" in (found := fields(node)):
            required = fields(found["parameters"]).get("required", "[]")
            yield tool(*map(ast.literal_eval, (found["name"], found["description"], required)))


def eva(clones):
    for name in ("airline", "itsm", "medical_hr"):
        paths = (f"configs/agents/{name}_agent.yaml", f"data/{name}_dataset.json")
        agent, tasks = EVA.read(clones, *paths).values()
        tools = [
            tool(t["name"], t["description"], [a["name"] for a in t.get("required_parameters", [])])
            for t in yaml.safe_load(agent)["tools"]
        ]
        traces = [task["ground_truth"]["expected_trace"]["trace"] for task in json.loads(tasks)]
        yield from in_parts(name, tools, [list(map(_eva_turn, trace)) for trace in traces])


def _eva_turn(event):
    if event["event_type"] == "tool_call":
        return call(event["tool_name"], event["params"])
    if event["event_type"] == "tool_response":
        return {"result": json.dumps(event["response"])}
    return {"user" if event["event_type"] == "user_utterance" else "reply": event["utterance"]}


def nestful(clones):
    """It holds no results, so each is made of the fields that its tool declares.

    Its third part is left out, since that has the services of SGD on which the model is measured.
    """
    for part in ("executable/executable", "non-executable/non-executable-glaive"):
        files = NESTFUL.read(clones, f"data/{part}-data.json", f"data/{part}-spec.json")
        rows, listed = map(json.loads, files.values())
        apis = {api["name"]: api for api in listed}
        for number, row in enumerate(rows):
            calls = [made for made in row["output"] if made["name"] != "var_result"]
            if any(made["name"] not in apis for made in calls):
                continue
            turns = [{"user": row["input"]}]
            for position, made in enumerate(calls):
                fields = list(apis[made["name"]]["output_parameters"])[:_NESTFUL_FIELDS]
                values = {field: f"{number}{position}{n}7" for n, field in enumerate(fields)}
                turns += [call(made["name"], made["arguments"]), {"result": json.dumps(values)}]
            spare = [api["name"] for api in listed[number % len(listed) :][:_NESTFUL_SPARE_TOOLS]]
            offered = dict.fromkeys([made["name"] for made in calls] + spare)
            yield {
                "agent": f"{part}{number}",
                "tools": [_nestful_tool(apis[name]) for name in offered],
                "dialogues": [[*turns, {"reply": ""}]],
            }


def _nestful_tool(api):
    arguments = api.get("query_parameters", {})
    required = [name for name, argument in arguments.items() if argument.get("required")]
    return tool(api["name"], api["description"], required)
