"""The fields and content blocks beside which a request is known to be safe to force or repeat.

A request with any other is only observed. Left out on purpose is whatever keeps history or tools
on the server, changes the tools on offer, constrains the output, or hides a rejection from us.
Names are in snake case, and match their camel case too. A `*` matches anything.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

from runnerup.formats.fields import get, items

_EVERY_API = """
    model messages system tools tool_choice parallel_tool_calls stream stream_options store user
    metadata service_tier cache_control thinking reasoning reasoning_effort response_format
    temperature top_p top_k seed n stop stop_sequences presence_penalty frequency_penalty
    logit_bias logprobs top_logprobs max_tokens max_output_tokens max_completion_tokens
    timeout extra_query
"""
# vLLM, SGLang, llama.cpp, OpenRouter and other servers that speak OpenAI's APIs.
_COMPATIBLE_SERVERS = """
    min_p top_a typical_p tfs_z top_n_sigma repetition_penalty repeat_penalty repeat_last_n
    length_penalty penalize_nl mirostat* dynatemp_* dry_* xtc_* adaptive_* samplers min_keep
    typ_p n_discard backend_sampling repetition_detection mm_processor_kwargs
    best_of use_beam_search early_stopping do_sample random_seed min_tokens max_new_tokens
    n_predict n_keep n_probs n_indent n_cache_reuse t_max_predict_ms post_sampling_probs
    stop_token_ids ignore_eos include_stop_str_in_output no_stop_trim bad_words prompt_logprobs
    logprob_token_ids skip_special_tokens spaces_between_special_tokens add_special_tokens
    add_generation_prompt truncate_prompt_tokens chat_template_kwargs return_token* priority
    cache_prompt cache_salt id_slot lora timings_per_token return_progress request_id
    enable_thinking thinking_*budget* include_reasoning separate_reasoning reasoning_format
    reasoning_budget* provider transforms usage session_id trace keep_alive options think
"""
_OPENAI = f"""{_COMPATIBLE_SERVERS}
    prompt_cache_* safety_identifier verbosity moderation
"""
CHAT_COMPLETIONS = f"{_OPENAI} modalities audio prediction user_security_context"
RESPONSES = (
    f"{_OPENAI} input instructions include text truncation max_tool_calls context_management"
)
MESSAGES = """
    output_config output_format context_management inference_geo speed diagnostics
    betas anthropic_beta anthropic_version user_profile_id workspace_id
"""
GEMINI = """
    contents input system_instruction function_calling_config safety_settings labels _url _query
    candidate_count thinking_config thinking_level thinking_summaries media_resolution
    response_mime_type response_schema response_json_schema response_modalities response_logprobs
    retrieval_config audio_timestamp model_armor_config stream_function_call_arguments api_version
"""
BEDROCK = f"""{MESSAGES}
    model_id guardrail_config performance_config request_metadata project_identifier
    additional_model_response_field_paths reasoning_config
"""
OLLAMA = "options format keep_alive think"
ANY_PROVIDER = f"{CHAT_COMPLETIONS} {RESPONSES} {GEMINI} {BEDROCK}"
CONNECTION = """
    *client* *api_key *api_base api_version api_type *auth_token *credentials* *_url *proxy *timeout
    *retries *organization aws_* azure_* vertex* region* project* location
"""
"""How a framework reaches the provider, which is no part of the request."""

_BLOCKS = """
    message parts text input_text output_text text-plain refusal json cache_point cache
    image image_url input_image audio audio_url input_audio video video_url file input_file media
    document search_result inline_data file_data media_resolution *_metadata guard_content
    thinking redacted_thinking reasoning reasoning_text reasoning_content thought
    thought_signature citation citations_content current_time_reminder
    tool_use tool_result tool_call tool_call_chunk invalid_tool_call custom_tool_call
    custom_tool_call_output function_call function_call_output function_response function_result
    user_input model_output configuration_update
"""
# These hold further fields.
_GROUPS = (
    *("generation_config", "inference_config", "tool_config"),
    *("model_kwargs", "additional_kwargs", "extra_args"),
)
# So do these, which outrank the request as we read it.
_OVERRIDES = ("extra_body", "additional_model_request_fields", "additional_model_requests_fields")
_READ_BY_US = ("messages", "input", "contents", "tools", "tool_choice", "tool_config")


class Harmless:
    """One adapter's lists: what every API has, and the names given here."""

    def __init__(self, fields: str, blocks: str = "") -> None:
        self._field_names = f"{_EVERY_API} {fields}"
        self._block_names = f"{_BLOCKS} {blocks}"

    @cached_property
    def _fields(self) -> re.Pattern[str]:
        return _pattern_of(self._field_names)

    @cached_property
    def _blocks(self) -> re.Pattern[str]:
        return _pattern_of(self._block_names)

    def check(self, fields: Mapping[str, Any], messages: object) -> Callable[[], Iterator[str]]:
        """A search for what is not listed, to be run later: observing leaves it to our thread."""
        said = tuple(items(messages))  # By then, the application may have added to its list.
        return lambda: chain(self.unknown_fields(fields), self.unknown_blocks(said))

    def unknown_fields(self, fields: object, *, is_override: bool = False) -> Iterator[str]:
        for given, value in _set_in(fields):
            name = _snake_case(given)
            if is_override and name in _READ_BY_US:
                yield given
            elif name in _GROUPS or name in _OVERRIDES:
                yield from self.unknown_fields(value, is_override=is_override or name in _OVERRIDES)
            elif name.endswith("headers"):
                # A gateway answers a key that it knows with an error, or with the first reply.
                yield from (key for key, _ in _set_in(value) if "idempoten" in key.lower())
            elif not self._fields.match(name):
                yield given

    def unknown_blocks(self, blocks: object) -> Iterator[str]:
        """In messages, input items or content blocks, at any depth."""
        if isinstance(blocks, Iterator):
            yield "iterator"  # A first request would use it up.
        for block in items(blocks):
            if isinstance(block, str):
                continue
            yield from (k for k in _kinds_of(block) if not self._blocks.match(_snake_case(k)))
            if get(block, "tools"):  # Then the request's `tools` are not what is on offer.
                yield "tools"
            inner = get(block, "document", "searchResult", "toolResult", "extras")
            # Claude may put citation markup into a forced call's arguments.
            if any(get(get(holder, "citations"), "enabled") for holder in (block, inner)):
                yield "citations"
            yield from self.unknown_blocks(get(block, "content", "parts") or get(inner, "content"))


def _kinds_of(block: object) -> list[str]:
    """Bedrock's and Gemini's blocks have no type: their keys say what they are."""
    if kind := get(block, "type"):
        return [str(kind)]
    return [] if get(block, "role") else [name for name, _ in _set_in(block)]


def _set_in(holder: object) -> Iterator[tuple[str, Any]]:
    fields = holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
    for name, value in list(fields.items()):
        is_empty = isinstance(value, str | list | tuple) and not value
        if not (value is None or value is False or is_empty):
            yield str(name), value


def settings_of(model: Any, known_class: type) -> dict[str, Any]:
    """The fields that a framework's model class declares, where this model's are not the default.

    The fields of every chat model are left out, and so are those that a subclass adds.
    """
    values = vars(model)
    return {
        name: values.get(name)
        for name, default in _declared_by(known_class).items()
        if values.get(name) != default
    }


@lru_cache(maxsize=64)
def _declared_by(model_class: Any) -> dict[str, object]:
    core = ("langchain_core.", "llama_index.core.")
    bases = (base for base in model_class.__mro__ if base.__module__.startswith(core))
    inherited = {name for base in bases for name in getattr(base, "model_fields", ())}
    return {
        name: {} if field.default_factory is dict else field.default
        for name, field in model_class.model_fields.items()
        if name not in inherited
    }


def _pattern_of(names: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, sorted(set(names.split())))))


@lru_cache(maxsize=1024)
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
