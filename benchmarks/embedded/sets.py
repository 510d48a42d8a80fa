"""The cases that the embedded model is measured on. Its training saw none of their agents."""

import csv
from pathlib import Path

from runnerup.models.local.inputs import phase_of
from runnerup.records.files.text import Decoder
from runnerup.selection import NO_TOOL, Message, Step
from runnerup.teaching.fitting.case_file import read_case_file
from training.cases import HELD_OUT, Case, held_out_cases, read_agents, written_cases
from training.public import DEVELOPMENT, TEST, public_cases

TOY_SHOP = Path(__file__).parents[2] / "examples" / "toy_shop"
_MOST_CONVERSATIONS = {"sgd_unseen": 150, "eva": 50, "clinc_unseen": 1000}


def toy_shop_examples() -> list[Case]:
    """What the shop's model is fitted on."""
    return [
        Case(example.step, sum(map(_right, example.right), ()), "", "", str(number))
        for number, example in enumerate(read_case_file(str(TOY_SHOP / "cases.jsonl"), Decoder()))
    ]


def toy_shop_cases() -> list[Case]:
    with (TOY_SHOP / "messages.csv").open(encoding="utf-8", newline="") as file:
        return _in_toy_shop([(row["message"], row["expected"]) for row in csv.DictReader(file)])


def toy_shop_negations() -> list[Case]:
    lines = (HELD_OUT / "toy_shop_negations.txt").read_text(encoding="utf-8").splitlines()
    return _in_toy_shop([(line, NO_TOOL) for line in lines])


def _in_toy_shop(rows: list[tuple[str, str]]) -> list[Case]:
    tools = toy_shop_examples()[0].step.tools
    return [
        Case(Step((Message("user", text),), tools), _right(name), "toy_shop", "toy_shop", text)
        for text, name in rows
    ]


def _right(name: str | None) -> tuple[str | None]:
    return (None if name == NO_TOOL else name,)


def negations() -> list[Case]:
    """Messages about a write that do not ask for it."""
    writes = {a["agent"]: a["writes"] for a in read_agents(HELD_OUT / "negations.jsonl")}
    return [case for case in held_out_cases("negations") if case.right[0] not in writes[case.agent]]


def saying(text: str, case: Case) -> Case:
    return case._replace(step=Step((Message("user", text),), case.step.tools), conversation=text)


def public_sets(work: Path) -> dict[str, list[Case]]:
    return {name: public_cases(work, {name: read}) for name, read in (TEST | DEVELOPMENT).items()}


def unseen_sets(work: Path) -> dict[str, list[Case]]:
    sets = {
        "toy_shop": toy_shop_cases(),
        "mcp": [case for case in held_out_cases("mcp") if case.step.is_opening],
        "mcp_blind": held_out_cases("mcp_blind"),
        "negations": negations(),
        "nine_languages": held_out_cases("nine_languages"),
    }
    for name, cases in ({"written": written_cases("test")} | public_sets(work)).items():
        conversations = list(dict.fromkeys(case.conversation for case in cases))
        stride = -(-len(conversations) // _MOST_CONVERSATIONS.get(name, len(conversations)))
        kept = set(conversations[::stride])
        for case in (case for case in cases if case.conversation in kept):
            later = name == "written" and case.language == "en" and not case.step.is_opening
            part = ", later steps" if later else "" if case.language == "en" else ", not English"
            sets.setdefault(name + part, []).append(case)
    return sets


def after_results(name: str, cases: list[Case]) -> dict[str, list[Case]]:
    steps = [case for case in cases if phase_of(case.step) == "after_result"]
    calls = [case for case in steps if None not in case.right]
    return {f"{name}, after a result": steps, f"{name}, calls after a result": calls}
