"""The address and key of a chat model that serves beside the decision model."""

from __future__ import annotations

from runnerup.models.hosted.api import root_of
from runnerup.selection import DecisionError
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec


def root_and_key(
    model: ModelSpec, settings: Settings, url: str | None, key: str | None, names: tuple[str, str]
) -> tuple[str | None, str | None]:
    """`url` and `key` are its own, and `names` what the user calls them.

    `RUNNERUP_BASE_URL` counts too, unless it is there for another kind of hosted model.
    """
    is_for_another = settings.model.is_hosted and settings.model.key_owner != model.key_owner
    if url is not None or is_for_another:
        return url, key
    root = root_of(settings)
    if root and key:
        # It may be the provider's key or that server's, and either guess could give something away.
        url_name, key_name = names
        raise DecisionError(
            f"{key_name} is not sent to RUNNERUP_BASE_URL; give the address with {url_name}, or "
            "unset one of the two",
            error_type="setting",
        )
    # With no address, the key is meant for the provider that `RUNNERUP_MODEL` names.
    return root, key or (settings.api_key if root or settings.model.is_hosted else None)
