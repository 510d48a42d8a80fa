"""The public sets, converted from clones of their repositories. None of their data is committed."""

import json
from pathlib import Path

from training.cases import Case, cases_of, read_agents
from training.public import dialogues, held_out, requests, runs
from training.public.clones import MOST_DIALOGUES

TRAINING = {
    "sgd": dialogues.sgd,
    "star": dialogues.star,
    "api_bank": dialogues.api_bank,
    "glaive": dialogues.glaive,
    "seal_tools": requests.seal_tools,
    "toolbench": requests.toolbench,
    "mcp_registry": requests.mcp_registry,
    "clinc": requests.clinc,
    "banking77": requests.banking77,
    "taskmaster": runs.taskmaster,
    "state_bench": runs.state_bench,
    "nestful": runs.nestful,
}
DEVELOPMENT = {
    "metatool": held_out.metatool,
    "clinc_unseen": held_out.clinc,
    "sgd_unseen": held_out.sgd,
    "phone": held_out.phone,
    "ohf_voice": held_out.ohf_voice,
    "eva": runs.eva,
}
TEST = {"bfcl": held_out.bfcl}


def public_cases(clones: Path, converters: dict = TRAINING) -> list[Case]:
    """Each set is converted once, and kept beside the clones."""
    cases = []
    for source, convert in converters.items():
        path = clones / f"{source}.jsonl"
        if not path.exists():
            lines = [json.dumps(_tidied(agent)) + "\n" for agent in convert(clones)]
            path.write_text("".join(lines))
        cases += [case for agent in read_agents(path) for case in cases_of(agent, source)]
    return cases


def _tidied(agent: dict) -> dict:
    """A remark just before a call, such as "One moment", is part of that call and no reply."""
    kept = [
        [
            turn
            for turn, after in zip(turns, [*turns[1:], {}], strict=True)
            if not ("reply" in turn and "call" in after)
        ]
        for turns in agent.get("dialogues", [])[:MOST_DIALOGUES]
    ]
    return agent | {"dialogues": kept}
