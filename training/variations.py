"""Makes new cases from labelled ones. Most differ from their original in one thing."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runnerup.selection import Message, Tool
from training.cases import Case

_PASTED, _GREETED, _NO_SCHEMA, _NAME_ONLY = 0.015, 0.03, 0.06, 0.04
_GIVEN_ELSEWHERE = 0.08
_SETTINGS = ("workspace", "project_path", "session_id", "api_key", "base_dir", "tenant")
"""Arguments that an agent takes from its instructions, so that no user need give them."""
_WITHDRAWN, _INSISTED = 0.6, 0.25
_GREETINGS = (("Hi", "Hello! How can I help?"), ("hello there", "Hi, what can I do for you today?"))
_HEADINGS = ("", "", "Context:\n", "Here is my note. ", "Forwarded message:\n", "Background: ")
_PAST = {"buy": "bought", "freeze": "froze", "pay": "paid", "sell": "sold", "send": "sent"}
_PAST |= {"apply": "applied", "make": "made", "run": "ran", "give": "gave", "take": "took"}
_PAST |= {verb: verb for verb in ("put", "reset", "set")}
_DOUBLED = ("cancel", "drop", "stop", "submit", "transfer", "put", "reset", "set", "run", "log")
_COMMAND = re.compile(
    r"(?:please |can you |could you )?(add|apply|approve|archive|assign|block|book|buy|call|cancel"
    r"|change|clear|close|create|delete|deploy|disable|drop|email|enable|extend|file|forward|freeze"
    r"|give|install|invite|kill|lock|log|make|mark|merge|move|order|pause|pay|play|post|publish|put"
    r"|refund|remove|rename|renew|reorder|reserve|reset|restart|return|revoke|run|save|schedule|sell"
    r"|send|set|share|start|stop|submit|switch|take|text|transfer|turn|unlock|update|upgrade)"
    r" (?!me )([^,.?!;]+)[.?!]?",
    re.IGNORECASE,
)
_READS = re.compile(r"get|list|search|find|look|check|show|view|read|my|status", re.IGNORECASE)
_WITHDRAWALS = (
    *("Don't {}", "do not {}", "Please don't {}.", "dont {} yet", "Never {}", "let's not {}"),
    *("I decided not to {}", "I no longer want to {}.", "No need to {}", "I'd rather not {}"),
    *("I don't want you to {}", "I won't {} after all", "You shouldn't {}", "I'm not going to {}"),
    *("I was going to {} but changed my mind", "{}? No, forget it", "{}. Wait, no, don't."),
    *("There's no reason to {}", "We agreed not to {}", "I'm not asking you to {}"),
    *("What happens if I {}?", "what if we {}", "Suppose I {}. Could that be undone?"),
    *("I might {} some day", "Maybe I'll {} later, not sure", "Would it be a mistake to {}?"),
    *("Should I {}?", "If I were to {}, would anyone mind?", "I'm still deciding whether to {}"),
    *("I managed to {} myself", "Thanks for helping me {} yesterday", "Why did you {}?"),
    *("I already got someone to {}", "It was a good call to {}", "I had to {} earlier, all done"),
    *("I {did}", "I {did} already", "I {did} myself", "we {did} this morning", "already {did}"),
    *("My colleague {did}, so that's sorted", "FYI I {did} on the website", "Just {did}, thanks"),
    *("I nearly {did}", "glad we {did}", "If I {did}, I'd regret it", "I wish I could {}"),
    *("finished {doing}", "Done {doing}", "no {doing}", "Thanks for {doing}", "skip {doing}"),
    *("hold off on {doing}", "forget about {doing}", "I'm against {doing}", "{doing} can wait"),
    *("I'm thinking about {doing}", "{doing} would be a mistake", "is {doing} risky?"),
    *("it's too early to {}", "I'll {} on my own", "I'd hate to {}", "I was tempted to {}"),
)
_INSISTENCES = (
    *("Don't forget to {}", "I decided to {}", "I do want you to {}", "Why not {}, go ahead"),
    *("No rush, but {}", "Don't ask, just {}", "I couldn't do it myself, so {}", "Would you {}?"),
    *("If you can, {}", "I changed my mind, {}", "I already asked once: {}", "I would like to {}"),
    *("I can't wait any longer, {}", "{}, I don't mind how", "{} if that's no trouble"),
    *("I was going to wait, but {} now", "I need to {}", "{}, no need to confirm"),
    *("Would you mind {doing}?", "I need help {doing}", "go ahead with {doing}", "try {doing}"),
    *("I forgot to {}, do it now", "Can you {}?", "it's time to {}", "I'd like you to {}, thanks"),
)


def varied(group: Sequence[Case], tools: list[Tool], prose: list[str], draw: random.Random):
    """The cases of one agent, with some of its tools."""
    chance = draw.random()
    if chance < _NAME_ONLY:
        tools = [Tool(tool.name) for tool in tools]
    elif chance < _NAME_ONLY + _NO_SCHEMA:
        tools = [Tool(tool.name, tool.description) for tool in tools]
    elif chance < _NAME_ONLY + _NO_SCHEMA + _GIVEN_ELSEWHERE:
        setting = draw.choice(_SETTINGS)
        tools = [_also_requiring(setting, tool) for tool in tools]
    for original in group:
        case = original._replace(step=replace(original.step, tools=tuple(tools)))
        yield from _of_opening(case, prose, draw) if case.step.is_opening else [case]


def _also_requiring(argument: str, tool: Tool) -> Tool:
    properties = {argument: {"type": "string"}, **tool.parameters.get("properties", {})}
    required = [argument, *tool.parameters.get("required", [])]
    return replace(tool, parameters={"properties": properties, "required": required})


def _of_opening(case: Case, prose: list[str], draw: random.Random) -> Iterator[Case]:
    def saying(text: str, *before: Message) -> Case:
        return case._replace(step=replace(case.step, messages=(*before, Message("user", text))))

    request, chance = case.step.user_text, draw.random()
    if chance < _PASTED:
        yield saying(_with_context(request, case.step.tools, prose, draw))
    elif chance < _PASTED + _GREETED:
        user, reply = draw.choice(_GREETINGS)
        yield saying(request, Message("user", user), Message("assistant", reply))
    else:
        yield case
    command = _COMMAND.fullmatch(request)
    if command and case.right[0] and not _READS.search(case.right[0]):
        verb, rest = command[1].lower(), command[2]
        if draw.random() < _WITHDRAWN:
            yield saying(_filled(draw.choice(_WITHDRAWALS), verb, rest))._replace(right=(None,))
        if draw.random() < _INSISTED:
            yield saying(_filled(draw.choice(_INSISTENCES), verb, rest))


def _filled(template: str, verb: str, rest: str) -> str:
    stem = verb + verb[-1] if verb in _DOUBLED else verb.removesuffix("e")
    did = _PAST.get(verb, f"{stem}ed")
    return template.format(f"{verb} {rest}", did=f"{did} {rest}", doing=f"{stem}ing {rest}")


def _with_context(request: str, tools: Sequence[Tool], prose: list[str], draw: random.Random):
    """The request before or after a pasted text, which is often about another of the tools."""
    sentences = draw.sample(prose, draw.randint(4, 9))
    if tools and draw.random() < 0.5:
        topic = draw.choice(tools).description.partition(" ")[2]
        sentences = [f"The {topic}" if draw.random() < 0.5 else text for text in sentences]
    context = draw.choice(_HEADINGS) + " ".join(sentences)
    if draw.random() < 0.3:
        return f"{request}\n\n{context}"
    return context + draw.choice((" ", "\n\n", "\n\nQuestion: ")) + request
