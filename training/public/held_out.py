"""Public cases that training never sees. BFCL is for testing alone; the rest also calibrate."""

import csv
import io
import json
import random
from collections import defaultdict

from runnerup.selection import NO_TOOL
from training.public import dialogues
from training.public.clones import Upstream, tool
from training.public.requests import CLINC, CLINC_FITTED_DOMAINS

BFCL = Upstream("ShishirPatil/gorilla", "6ea57973c7a6097fd7c5915698c54c17c5b1b6c8")
METATOOL = Upstream("HowieHwong/MetaTool", "35e81bb7576826e980c80fed8f8c0a2b4a1e6fbb")

_BFCL_FOLDER = "berkeley-function-call-leaderboard/bfcl_eval/data"
_BFCL_CALLS = ("simple_python", "multiple", "live_simple", "live_multiple")
_BFCL_NO_CALLS = ("irrelevance", "live_irrelevance")
_METATOOL_MENUS, _METATOOL_OFFERED, _METATOOL_ASKED = 60, 12, 8
_CLINC_EACH_INTENT, _CLINC_OUT_OF_SCOPE = 30, 125


def bfcl(clones):
    def rows(path):
        (file,) = BFCL.read(clones, f"{_BFCL_FOLDER}/{path}.json").values()
        return [json.loads(line) for line in file.splitlines()]

    answers = {
        row["id"]: next(iter(row["ground_truth"][0]))
        for category in _BFCL_CALLS
        for row in rows(f"possible_answer/BFCL_v4_{category}")
    }
    for category in (*_BFCL_CALLS, *_BFCL_NO_CALLS):
        for row in rows(f"BFCL_v4_{category}"):
            said = [message for message in row["question"][0] if message["role"] != "system"]
            label = answers.get(row["id"], NO_TOOL if category in _BFCL_NO_CALLS else None)
            if label and row["function"] and [message["role"] for message in said] == ["user"]:
                fields = ("name", "description", "parameters")
                yield {
                    "agent": row["id"],
                    "tools": [{key: each[key] for key in fields} for each in row["function"]],
                    "openings": {label: [said[0]["content"]]},
                }


def metatool(clones):
    """Random menus, each with one request for a tool that it lacks and one that needs none."""
    paths = ("plugin_des.json", "big_tool_des.json", "data/all_clean_data.csv")
    files = METATOOL.read(clones, *(f"dataset/{p}" for p in (*paths, "tmp_dataset/Task1.json")))
    plugins, merged, table = (files[f"dataset/{path}"] for path in paths)
    descriptions, queries = json.loads(plugins) | json.loads(merged), defaultdict(list)
    for row in csv.DictReader(io.StringIO(table.decode())):
        queries[row["Tool"]].append(row["Query"])
    awareness = json.loads(files["dataset/tmp_dataset/Task1.json"])
    toolless = [row["query"] for row in awareness if row["label"] == "negative"]
    names, draw = sorted(queries.keys() & descriptions.keys()), random.Random(0)
    for number in range(_METATOOL_MENUS):
        absent, *offered = draw.sample(names, _METATOOL_OFFERED + 1)
        openings = {name: [draw.choice(queries[name])] for name in offered[:_METATOOL_ASKED]}
        yield {
            "agent": str(number),
            "tools": [tool(name, descriptions[name], ["query"]) for name in offered],
            "openings": openings | {NO_TOOL: [draw.choice(queries[absent]), draw.choice(toolless)]},
        }


def clinc(clones):
    files = CLINC.read(clones, "data/data_full.json", "data/domains.json")
    rows, texts = json.loads(files["data/data_full.json"]), defaultdict(list)
    for text, intent in rows["test"]:
        texts[intent].append(text)
    draw = random.Random(0)
    for domain in CLINC_FITTED_DOMAINS:
        intents = json.loads(files["data/domains.json"])[domain]
        unserved = [text for text, _ in draw.sample(rows["oos_test"], _CLINC_OUT_OF_SCOPE)]
        openings = {intent: texts[intent][:_CLINC_EACH_INTENT] for intent in intents}
        yield {
            "agent": domain,
            "tools": [tool(name, f"{name.replace('_', ' ').capitalize()}.") for name in intents],
            "openings": openings | {NO_TOOL: unserved},
        }


def sgd(clones):
    return dialogues.sgd(clones, held_out=True)
