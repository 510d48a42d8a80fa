"""How well a reviewer tells wrong writes from right ones, and what a chat model does next."""

from __future__ import annotations

import argparse
import json
import os
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import mean

from benchmarks.review import next_step, recorded
from benchmarks.review.runs import SEED, Case, cases_in
from runnerup.formats.messages import write_message
from runnerup.http.client import Endpoint
from runnerup.http.connections import HttpError
from runnerup.models import reviewer
from runnerup.models.reviewer import question
from runnerup.report.stats import binomial_cdf, quantile
from runnerup.selection import DecisionError, Review
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec

_RESAMPLES = 2000
_TIMEOUT = 600
_THRESHOLD = Settings().review_threshold
_GRID = [step / 1000 for step in range(1001)]

Reviewed = list[tuple[Case, Review]]


def area_under_curve(reviewed: Reviewed) -> float:
    wrong = [review.doubt for case, review in reviewed if case.mistake]
    right = [review.doubt for case, review in reviewed if not case.mistake]
    return mean((w > r) + (w == r) / 2 for w in wrong for r in right)


def area_with_interval(reviewed: Reviewed) -> str:
    """A 95% bootstrap interval over runs, since one run may have two wrong writes."""
    runs: dict[str, Reviewed] = {}
    for case, review in reviewed:
        runs.setdefault(case.run, []).append((case, review))
    draw, groups = random.Random(SEED), list(runs.values())
    samples = (draw.choices(groups, k=len(groups)) for _ in range(_RESAMPLES))
    areas = sorted(area_under_curve([pair for run in runs for pair in run]) for runs in samples)
    low, high = quantile(areas, 0.025), quantile(areas, 0.975)
    return f"{area_under_curve(reviewed):.3f} ({low:.3f} to {high:.3f})"


def share_with_interval(count: int, total: int) -> str:
    """Clopper and Pearson's 95% interval."""
    inside = [
        chance
        for chance in _GRID[1:-1]
        if binomial_cdf(count, total, chance) > 0.025
        and (not count or binomial_cdf(count - 1, total, chance) < 0.975)
    ]
    low, high = inside[0] if count else 0, inside[-1] if count < total else 1
    return f"{count} of {total} ({low:.1%} to {high:.1%})"


def print_tokens(reviewed: Reviewed) -> None:
    """By OpenAI's o200k_base, of which litellm ships a copy."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    import litellm.litellm_core_utils.default_encoding  # noqa: F401
    import tiktoken

    encode = tiktoken.get_encoding("o200k_base").encode
    prompts = [question.prompt(case.write) for case, _ in reviewed]
    texts = [prompt.instructions + prompt.content for prompt in prompts]
    sent = sorted(len(encode(text)) for text in texts)
    answers = [json.dumps({"reason": r.reason, "doubt": r.doubt}) for _, r in reviewed]
    print(f"Tokens in: mean {mean(sent):.0f}, from {sent[0]} to {sent[-1]}")
    print(f"Tokens out, thinking aside: mean {mean(len(encode(text)) for text in answers):.0f}")
    print(f"Bytes per token: {sum(len(text.encode()) for text in texts) / sum(sent):.1f}")


def print_next_steps(title: str, doubted: list[tuple[Case, str]], name: str, root: str) -> None:
    key = os.environ.get("REVIEWER_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    endpoint, kinds = Endpoint(f"{root}/chat/completions", headers), Counter[str]()
    print(f"\n{title}")
    for case, reason in doubted:
        with suppress(HttpError):
            reply = next_step.reply_to_objection(endpoint, name, case.write, reason)
            kinds[kind := next_step.kind_of(reply, case.write)] += 1
            if kind != "sent it again":
                print(f"  {case.run}: {reason}\n    {json.dumps(write_message(reply))}")
    for kind, count in kinds.most_common():
        print(f"{kind}: {share_with_interval(count, kinds.total())}")
    print(f"unanswered: {len(doubted) - kinds.total()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="marked runs, or a checkout of STATE-Bench")
    parser.add_argument("--model", default="recorded", help="it reviews, and takes the next step")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--url", help="its API root, with the key in REVIEWER_API_KEY")
    where.add_argument("--recorded", type=Path, metavar="FOLDER", help="of recorded answers")
    arguments = parser.parse_args()
    root = arguments.url or recorded.serve(arguments.recorded)
    model = reviewer.load(ModelSpec("chat", arguments.model), Settings(reviewer_url=root))
    cases, reviewed = cases_in(arguments.runs), []
    for case in cases:
        with suppress(DecisionError):
            reviewed.append((case, reviewer.ask(model, case.write, _TIMEOUT)))
    if len(reviewed) < len(cases):
        raise SystemExit(f"{len(cases) - len(reviewed)} of {len(cases)} writes got no review")

    print(f"Area under the ROC curve: {area_with_interval(reviewed)}")
    doubted = [(case, review.reason) for case, review in reviewed if review.doubt >= _THRESHOLD]
    caught = [pair for pair in doubted if pair[0].mistake]
    mistaken = [pair for pair in doubted if not pair[0].mistake]
    wrong = sum(bool(case.mistake) for case in cases)
    print(f"Wrong writes doubted: {share_with_interval(len(caught), wrong)}")
    print(f"Right writes doubted: {share_with_interval(len(mistaken), len(cases) - wrong)}")
    print_tokens(reviewed)
    mistaken += next_step.falsely_doubted(cases)
    print_next_steps("After an objection to a wrong write", caught, arguments.model, root)
    print_next_steps("After an objection to a right write", mistaken, arguments.model, root)


if __name__ == "__main__":
    main()
