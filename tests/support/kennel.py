"""An agent whose house words mean nothing to the unfitted model, so that only fitting can help."""

import json

from runnerup.cli import main

PETS = ["Rex", "Bella", "Milo", "Luna", "Otto", "Pip", "Nala", "Bruno", "Kiki", "Ziggy"]
REQUESTS = {
    "groom": "Give {} the sparkle package",
    "board": "Put {} on the moonlight plan",
    None: "{} is such a good dog",
}
DESCRIPTIONS = {"groom": "Wash and trim a dog.", "board": "Keep a dog overnight."}


def tool(name, description, **required):
    properties = {argument: {"type": kind} for argument, kind in required.items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


TOOLS = [tool(name, description) for name, description in DESCRIPTIONS.items()]


def talk(*texts):
    """Messages that alternate between the user and the assistant."""
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def cases(requests=REQUESTS, pets=PETS):
    return [
        {"messages": talk(text.format(pet)), "tools": TOOLS, "expected": expected, "group": pet}
        for pet in pets
        for expected, text in requests.items()
    ]


def write_cases(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def fit_to(folder, rows):
    source, output = write_cases(folder / "cases.jsonl", rows), folder / "kennel.json"
    assert main(["fit", str(source), "--output", str(output)]) == 0
    return output
