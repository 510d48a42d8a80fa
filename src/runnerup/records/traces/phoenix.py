"""A Phoenix server, found through the PHOENIX_* variables that its own client reads."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from urllib.parse import quote

from runnerup.records.traces.containers.plain import read_span
from runnerup.records.traces.spans import Span, each_readable
from runnerup.runtime.scope import own_work
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance, no_progress
from runnerup.support.words import clip, suggest
from runnerup.telemetry import names

_PAGE = 1000
_IDS_A_REQUEST = 100
_SPANS_A_REQUEST = 200
_TIMEOUT = 60


class Phoenix:
    def __init__(self) -> None:
        try:
            import httpx
            from phoenix.client import Client
            from phoenix.client.utils.config import get_base_url, get_env_client_headers
        except ImportError:
            raise UsageError(
                "Phoenix needs its client: `pip install arize-phoenix-client`"
            ) from None
        try:
            base_url = get_base_url()
        except (httpx.InvalidURL, ValueError):
            raise UsageError("PHOENIX_ENDPOINT is not an address") from None
        self.url = str(base_url.copy_with(userinfo=b"")).rstrip("/")
        headers = get_env_client_headers()
        self._http = httpx.Client(base_url=base_url, headers=headers, timeout=_TIMEOUT)
        self.client = Client(http_client=self._http)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Around calls on `client`: they are not traced, and a failure is one clear line."""
        import httpx
        from phoenix.client.resources.datasets import DatasetUploadError

        try:
            with own_work():
                yield
        except json.JSONDecodeError:
            raise self._not_phoenix() from None
        except (httpx.HTTPStatusError, DatasetUploadError) as error:
            refused: Any = error.__cause__ if isinstance(error, DatasetUploadError) else error
            status = refused.response.status_code
            hint = "check PHOENIX_API_KEY" if status in (401, 403) else refused.response.text
            raise UsageError(
                f"Phoenix at {self.url} answered with status {status}: {clip(hint, 200)}"
            ) from None
        except httpx.HTTPError as error:
            raise UsageError(
                f"Phoenix cannot be reached at {self.url} ({type(error).__name__}); "
                "start it, or set PHOENIX_ENDPOINT"
            ) from None

    def spans(
        self,
        project: str,
        since: datetime | None = None,
        until: datetime | None = None,
        advance: Advance = no_progress,
        **query: object,
    ) -> Iterator[Span | None]:
        """Each span in the project that `query` selects, and `None` for each that is unreadable."""
        times = {"start_time": since, "end_time": until}
        query |= {name: moment.isoformat() for name, moment in times.items() if moment}
        for span in each_readable(read_span, self._pages(f"{self._path_of(project)}/spans", query)):
            advance(1)
            yield span

    def spans_by_id(
        self, project: str, span_ids: Sequence[str], named: Sequence[str]
    ) -> Iterator[Span]:
        """These spans, and perhaps others."""
        missing = set(span_ids)
        for start in range(0, len(span_ids), _IDS_A_REQUEST):
            # A server that cannot filter by id answers the first request with every span.
            if batch := sorted(missing.intersection(span_ids[start : start + _IDS_A_REQUEST])):
                for span in filter(None, self.spans(project, span_id=batch, name=named)):
                    missing.discard(span.span_id)
                    yield span

    def add_spans(self, project: str, spans: Iterable[Span]) -> None:
        """Phoenix refuses a whole request if it has one of the spans already."""
        path, waiting = f"{self._path_of(project)}/spans", iter(spans)
        while batch := [_as_json(span) for span in islice(waiting, _SPANS_A_REQUEST)]:
            with self.calling():
                self._http.post(path, json={"data": batch}).raise_for_status()

    def annotations(
        self,
        project: str,
        span_ids: Sequence[str],
        named: Sequence[str],
        advance: Advance = no_progress,
    ) -> list[dict[str, Any]]:
        """The annotations with these names on these spans, the latest last."""
        path = f"{self._path_of(project)}/span_annotations"
        found: list[dict[str, Any]] = []
        for start in range(0, len(span_ids), _IDS_A_REQUEST):
            batch = span_ids[start : start + _IDS_A_REQUEST]
            found += self._pages(path, {"span_ids": batch, "include_annotation_names": named})
            advance(len(batch))
        return sorted(found, key=lambda annotation: annotation["updated_at"])

    def annotate(self, annotations: Sequence[Any]) -> None:
        """Write span annotations. One with the same span, name and identifier is replaced."""
        if annotations:
            with self.calling():
                self.client.spans.log_span_annotations(span_annotations=annotations, sync=True)

    def _not_phoenix(self) -> UsageError:
        return UsageError(f"{self.url} is not Phoenix; set PHOENIX_ENDPOINT")

    def _path_of(self, project: str) -> str:
        # By id, because a name may hold a slash.
        ids = {found["name"]: found["id"] for found in self._pages("v1/projects", {})}
        if project not in ids:
            raise UsageError(
                f"Phoenix at {self.url} has no project named {project!r}; {suggest(project, ids)}"
            )
        return f"v1/projects/{quote(ids[project], safe='')}"

    def _pages(self, path: str, query: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """The client's own paging holds every page at once, and takes 100 spans at a time."""
        cursor: dict[str, str] = {}
        while True:
            with self.calling():
                response = self._http.get(path, params={**query, **cursor, "limit": _PAGE})
                response.raise_for_status()
            try:
                page = response.json()
                data = page["data"]
            except (ValueError, LookupError, TypeError):
                raise self._not_phoenix() from None
            yield from data
            if not (data and page.get("next_cursor")):
                return
            cursor = {"cursor": page["next_cursor"]}


def _as_json(span: Span) -> dict[str, Any]:
    return {
        "name": span.name,
        "context": {"trace_id": span.trace_id, "span_id": span.span_id},
        "parent_id": span.parent_id or None,
        "span_kind": span.attributes[names.SPAN_KIND],
        "start_time": datetime.fromtimestamp(span.start_ns / 1e9, UTC).isoformat(),
        "end_time": datetime.fromtimestamp(span.end_ns / 1e9, UTC).isoformat(),
        "status_code": "ERROR" if span.failed else "OK",
        "attributes": span.attributes,
    }
