"""Public cases that training never sees. BFCL is for testing alone; the rest also calibrate."""

import csv
import io
import json
import random
from collections import defaultdict

import yaml

from runnerup.selection import NO_TOOL
from training.public import dialogues
from training.public.clones import Upstream, tool
from training.public.requests import CLINC, CLINC_FITTED_DOMAINS

BFCL = Upstream("ShishirPatil/gorilla", "6ea57973c7a6097fd7c5915698c54c17c5b1b6c8")
METATOOL = Upstream("HowieHwong/MetaTool", "35e81bb7576826e980c80fed8f8c0a2b4a1e6fbb")
OHF_VOICE = Upstream("OHF-Voice/intents", "3e74ab7ed8d4319293f3cc24e9895d593959e701")

_BFCL_FOLDER = "berkeley-function-call-leaderboard/bfcl_eval/data"
_BFCL_CALLS = ("simple_python", "multiple", "live_simple", "live_multiple")
_BFCL_NO_CALLS = ("irrelevance", "live_irrelevance")
_METATOOL_MENUS, _METATOOL_OFFERED, _METATOOL_ASKED = 60, 12, 8
_CLINC_EACH_INTENT, _CLINC_OUT_OF_SCOPE = 30, 125
_VOICE_LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pl", "pt-BR", "ru", "zh-CN")
_VOICE_OFFERED, _VOICE_EACH_INTENT = 10, 12
_VOICE_NO_ACTION = ("HassNevermind", "HassRespond")
# A phone's tools, by the intents of CLINC150 that they serve. The definitions are model-written.
_PHONE_TOOLS = {
    "weather": tool("get_weather", "Get the weather forecast.", [], ["location", "date"]),
    "alarm": tool("create_alarm", "Set a new alarm.", ["time"]),
    "timer": tool("create_timer", "Start a countdown timer.", ["duration"]),
    "make_call": tool("place_call", "Phone a contact.", ["contact"]),
    "text": tool("send_message", "Send a text message.", ["recipient"], ["body"]),
    "play_music": tool("play_music", "Play a song, artist, album or playlist.", [], ["query"]),
    "reminder": tool("get_reminders", "List the user's reminders."),
    "reminder_update": tool("create_reminder", "Create a reminder.", ["text"], ["time"]),
    "recipe": tool("find_recipe", "Find a recipe for a dish.", ["dish"]),
    "directions": tool("get_directions", "Get directions to a place.", ["destination"]),
}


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


def phone(clones):
    """Requests that people typed, offered tools as a developer would define them."""
    (file,) = CLINC.read(clones, "data/data_full.json").values()
    rows, openings = json.loads(file), defaultdict(list)
    for text, intent in rows["val"] + rows["test"]:
        if intent in _PHONE_TOOLS:
            openings[_PHONE_TOOLS[intent]["name"]].append(text)
    yield {"agent": "phone", "tools": list(_PHONE_TOOLS.values()), "openings": openings}


def ohf_voice(clones):
    """Commands that contributors wrote for Home Assistant, offered ten of its intents at a time."""
    (listed,) = OHF_VOICE.read(clones, "intents.yaml").values()
    intents = {k: v for k, v in yaml.safe_load(listed).items() if k not in _VOICE_NO_ACTION}
    draw = random.Random(0)
    for language in _VOICE_LANGUAGES:
        texts = defaultdict(list)
        for path, file in OHF_VOICE.read(clones, f"tests/{language}").items():
            if (intent := path.split("/")[2]) in intents:
                tests = yaml.safe_load(file)["tests"]
                texts[intent] += [text for test in tests for text in test["sentences"]]
        names = draw.sample(sorted(texts), len(texts))
        most = _VOICE_EACH_INTENT if language == "en" else 1
        for start in range(0, len(names), _VOICE_OFFERED):
            asked, offered = names[start:][:_VOICE_OFFERED], (names * 2)[start:][:_VOICE_OFFERED]
            yield {
                "agent": f"{language}{start}",
                "language": language,
                "tools": [tool(name, intents[name]["description"]) for name in offered],
                "openings": {n: draw.sample(texts[n], min(most, len(texts[n]))) for n in asked},
            }
