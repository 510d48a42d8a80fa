"""Public sets of dialogues, converted to the format of `training/agents`."""

import csv
import io
import json
import re
from collections import defaultdict

from training.public.clones import Upstream, call, tool

SGD = Upstream(
    "google-research-datasets/dstc8-schema-guided-dialogue",
    "e852981ae34990f4358979625854259302feaa78",
)
STAR = Upstream("RasaHQ/STAR", "3058975092cdd09798e4a3a9e4ae135755824545")
API_BANK = Upstream("AlibabaResearch/DAMO-ConvAI", "483554eae102996f5ec1f4feab4e78ef29c2a394")
GLAIVE = Upstream("hiyouga/LLaMA-Factory", "ff6d4d12eeb035d6ce06805a5733dd7b29f2ac30")

SGD_FITTED_SERVICES = frozenset(["Events_2", "Restaurants_1", "Calendar_1"])
"""The benchmark fits on these, so the model must never have seen them."""
_SGD_FILES = (*range(1, 36, 2), *range(38, 52), 57, 62, 64, *range(86, 93, 2), *range(95, 116, 2))

# STAR describes none of its tools. These descriptions are model-written.
_STAR_TOOLS = {
    "apartment_schedule": "Check or book a time to view an apartment.",
    "apartment_search": "Find apartments for rent that meet the given criteria.",
    "bank_balance": "Get the balance of a customer's bank account.",
    "bank_fraud_report": "File a report of fraud on a bank account.",
    "doctor_followup": "Get the instructions that a doctor left for a patient.",
    "doctor_schedule": "Check or book an appointment with a doctor.",
    "hotel_book": "Check availability at a hotel, or reserve a room.",
    "hotel_search": "Find hotels by location, cost, rating and services.",
    "hotel_service_request": "Order room service for a hotel guest.",
    "meeting_schedule": "Schedule a meeting with someone.",
    "party_plan": "Check or book a venue for a party.",
    "party_rsvp": "Answer an invitation to a party.",
    "plane_book": "Check or reserve a seat on a flight, given its id.",
    "plane_search": "Find flights between two cities.",
    "restaurant_book": "Check or reserve a table at a restaurant.",
    "restaurant_search": "Find restaurants by food, area, cost and rating.",
    "ride_book": "Get a quote for a taxi ride, or book it.",
    "ride_change": "Change a ride that is already booked.",
    "ride_status": "Get the status of a booked ride.",
    "spaceship_access_codes": "Lock or unlock a door of the spaceship with an access code.",
    "spaceship_life_support": "Restore the spaceship's life support.",
    "trip_directions": "Get directions from one place to another.",
    "weather": "Get the weather forecast for a city and day.",
}


def sgd(clones, held_out=False):
    parts = (f"train/dialogues_{number:03}.json" for number in _SGD_FILES)
    files = SGD.read(clones, "train/schema.json", *parts)
    tools = {
        service["service_name"]: [
            tool(i["name"], i["description"], i["required_slots"], i["optional_slots"])
            for i in service["intents"]
        ]
        for service in json.loads(files.pop("train/schema.json"))
    }
    by_services = defaultdict(list)
    for dialogue in (dialogue for file in files.values() for dialogue in json.loads(file)):
        if SGD_FITTED_SERVICES.isdisjoint(dialogue["services"]) != held_out:
            by_services[tuple(sorted(dialogue["services"]))].append(list(_sgd_turns(dialogue)))
    for services, dialogues in by_services.items():
        offered = {each["name"]: each for service in services for each in tools[service]}
        yield {"agent": "+".join(services), "tools": [*offered.values()], "dialogues": dialogues}


def _sgd_turns(dialogue):
    for turn in dialogue["turns"]:
        for frame in turn["frames"]:
            if "service_call" in frame:
                yield call(frame["service_call"]["method"], frame["service_call"]["parameters"])
                yield {"result": json.dumps(frame["service_results"][:2])}
        yield {"user" if turn["speaker"] == "USER" else "reply": turn["utterance"]}


def star(clones):
    files = STAR.read(clones, "apis/apis", "dialogues")
    tools = {}
    for name, description in _STAR_TOOLS.items():
        api = json.loads(files[f"apis/apis/{name}.json"])
        required = [argument for argument in api["required"] if argument != "RequestType"]
        tools[name] = tool(name, description, required)
    by_topics = defaultdict(list)
    for dialogue in (json.loads(file) for path, file in files.items() if path[0] == "d"):
        turns = list(_star_turns(dialogue["Events"]))
        called = {turn["call"] for turn in turns if "call" in turn}
        if dialogue["CompletionLevel"] == "Complete" and called and called <= set(tools):
            by_topics[tuple(sorted({name.partition("_")[0] for name in called}))].append(turns)
    for topics, dialogues in by_topics.items():
        offered = [each for name, each in tools.items() if name.startswith(topics)]
        yield {"agent": "+".join(topics), "tools": offered, "dialogues": dialogues}


def _star_turns(events):
    for event in events:
        if event["Action"] in ("utter", "pick_suggestion") and event["Agent"] != "UserGuide":
            yield {"user" if event["Agent"] == "User" else "reply": event["Text"]}
        elif event["Action"] == "query":
            yield call(event["APIName"], event["Constraints"])
        elif event["Action"] == "return_item":
            item = {k: v for k, v in event.get("Item", {}).items() if k != "APIName"}
            yield {"result": json.dumps(item)}


def api_bank(clones):
    table = "api-bank/data/all_apis.csv"
    files = API_BANK.read(clones, table, "api-bank/lv1-lv2-samples/level-1-given-desc")
    tools = {}
    for row in csv.DictReader(io.StringIO(files.pop(table).decode())):
        if described := re.search(r"description = ['\"]+(.*?)['\"]+\s*\n", row["api_info"]):
            arguments = re.findall(r"(\w+):", row["input_parameters"])
            tools[row["类名"]] = tool(row["类名"], described[1], arguments)
    for path, file in files.items():
        turns = [t for line in file.splitlines() for t in _api_bank_turns(json.loads(line))]
        called = {turn["call"] for turn in turns if "call" in turn}
        if called and called <= set(tools):
            things = {re.findall("[A-Z][a-z]+", name)[-1] for name in called}
            offered = [each for name, each in tools.items() if name.endswith(tuple(things))]
            offered += [tools[name] for name in sorted(called) if tools[name] not in offered]
            yield {"agent": path, "tools": offered, "dialogues": [turns]}


def _api_bank_turns(line):
    if line["role"] == "API":
        yield call(line["api_name"], line["param_dict"])
        yield {"result": json.dumps(line["result"]["exception"] or line["result"]["output"])}
    else:
        yield {"user" if line["role"] == "User" else "reply": line["text"]}


def glaive(clones):
    speakers = {"human": "user", "gpt": "reply", "observation": "result"}
    for language in ("en", "zh"):
        (file,) = GLAIVE.read(clones, f"data/glaive_toolcall_{language}_demo.json").values()
        for number, row in enumerate(json.loads(file)):
            turns = [
                {speakers[turn["from"]]: turn["value"]}
                if turn["from"] in speakers
                else call(**json.loads(turn["value"]))
                for turn in row["conversations"]
            ]
            tools = json.loads(row["tools"] or "[]")
            if {turn["call"] for turn in turns if "call" in turn} <= {t["name"] for t in tools}:
                # A chat with no tools of its own is offered those of others, and needs none.
                yield {
                    "agent": f"{language}{number}",
                    "language": language,
                    "tools": tools,
                    "dialogues": [turns if tools else turns[:2]],
                }
