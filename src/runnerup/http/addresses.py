"""Which address a request goes to, and which key goes with it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from runnerup.selection import DecisionError
from runnerup.settings import CHECKS

_OLLAMA_PORT = 11434
_HOSTS = {
    "openai.com": "openai",
    "anthropic.com": "anthropic",
    "typesafe.ai": "typesafe",
    "googleapis.com": "google",
    "azure.com": "azure",
    "amazonaws.com": "aws",
    "openrouter.ai": "openrouter",
    "cloudflare.com": "cloudflare",
    "groq.com": "groq",
    "deepseek.com": "deepseek",
    "mistral.ai": "mistralai",
    "x.ai": "xai",
    "together.xyz": "together",
    "fireworks.ai": "fireworks",
    "cerebras.ai": "cerebras",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Provider:
    """A provider's address and key, found in the variables that its own SDK reads."""

    public_root: str
    url_variable: str
    version: str = ""
    """Added to the variable's address, where the SDK adds it."""
    key_variables: tuple[str, ...]
    key_header: Callable[[str], Mapping[str, str]] = lambda key: {"Authorization": f"Bearer {key}"}
    account_headers: tuple[tuple[str, str], ...] = ()
    """Headers that say whom to bill, each with its variable."""

    def url(self, path: str, given_root: str | None) -> str:
        root = urlsplit(given_root or self._root_from_variable() or self.public_root)
        return root._replace(path=root.path.rstrip("/").removesuffix(path) + path).geturl()

    def _root_from_variable(self) -> str | None:
        root = read_variable(self.url_variable, "base_url")
        return root + self.version if root and not re.search(r"/v\d\w*$", root) else root

    def key(self, given_root: str | None, given_key: str | None, key_setting: str) -> str | None:
        """The provider's own key never goes to an address that was given to runnerup."""
        if given_key or given_root:
            return given_key
        keys = (read_variable(name, "api_key") for name in self.key_variables)
        key = next(filter(None, keys), None)
        if key is None and self.url("", None) == self.public_root:
            problem = f"there is no API key; set {self.key_variables[0]} or {key_setting}"
            raise DecisionError(problem, error_type="no_api_key")
        return key

    def headers(self, given_root: str | None, key: str | None) -> dict[str, str]:
        named = () if given_root else self.account_headers
        account = {header: read_variable(name, "api_key") for header, name in named}
        return {**(self.key_header(key) if key else {}), **{h: v for h, v in account.items() if v}}


OPENAI = Provider(
    public_root="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variables=("OPENAI_API_KEY",),
    account_headers=(
        ("OpenAI-Organization", "OPENAI_ORG_ID"),
        ("OpenAI-Project", "OPENAI_PROJECT_ID"),
    ),
)


def hosted_by(url: str) -> str:
    """`decision.provider`: OpenInference's name for who runs this server, else its host name."""
    address = urlsplit(url)
    host = address.hostname or ""
    if address.port == _OLLAMA_PORT or "ollama" in host:
        return "ollama"
    return _HOSTS.get(".".join(host.split(".")[-2:]), host)


def read_variable(name: str, like_setting: str) -> str | None:
    """An environment variable, checked in the same way as that setting."""
    value = os.environ.get(name, "").strip()
    parse, allowed = CHECKS[like_setting]
    try:
        return str(parse(value)) if value else None
    except ValueError:
        raise DecisionError(f"{name} is not valid; use {allowed}", error_type="setting") from None
