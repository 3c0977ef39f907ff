"""Holds a reply in any protocol against the one that its request got from a quiet daemon."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from scripts.bench.soak_jobs import Job

# The protocols' names for what must not depend on the load, unlike ids, times and cache hits.
CONTENT = {
    *("text", "content", "delta", "response", "arguments", "tokens"),
    *("logprob", "logprobs", "token_logprobs", "embedding", "embeddings"),
}
ENDING = {
    *("finish_reason", "stop_reason", "done_reason", "status"),
    *("completion_tokens", "output_tokens", "eval_count"),
}
KEPT = CONTENT | ENDING

Result = dict[str, list[Any]]


class SoakError(Exception):
    pass


def result_of(events: Sequence[Any]) -> Result:
    """Joins the values at each path, so that it makes no difference how a stream was cut."""
    result: Result = defaultdict(list)

    def add(path: str, name: str, value: Any) -> None:
        if name in ("error", "weights_version") and value:
            result[name] += [] if value in result[name] else [value]
        elif isinstance(value, dict):
            for key, member in value.items():
                add(f"{path}{key}/", key, member)
        elif isinstance(value, list):
            for item in value:
                add(path, name, item)
        elif name in KEPT and value not in (None, ""):
            is_piece = name in CONTENT and isinstance(value, str)
            result[path.removesuffix("/")] += value if is_piece else [value]

    add("", "", list(events))
    return dict(result)


def version_of(result: Result) -> str:
    """It is empty for a reply that names no weights."""
    version, *others = result.get("weights_version", [""])
    if others:
        raise SoakError(f"One reply names several versions of the weights: {result}.")
    return str(version)


def error_code(result: Result) -> str | None:
    error = result.get("error", [None])[0]
    return error.get("code") if isinstance(error, dict) else None


class QuietReplies:
    def __init__(self) -> None:
        self._results: dict[Job, dict[str, Result]] = defaultdict(dict)  # By weights_version.

    def record(self, job: Job, events: Sequence[Any]) -> None:
        result = result_of(events)
        if job.is_refused:
            is_right = error_code(result) == "invalid_request"
        else:
            is_right = "error" not in result and bool(result.keys() - {"weights_version"})
        if not is_right:
            raise SoakError(f"A quiet daemon answered {job} with {events}.")
        self._results[job][version_of(result)] = result

    def check(self, job: Job, events: Sequence[Any], was_cancelled: bool = False) -> str:
        """Returns how the request ended. A cancel may have come too late to change that."""
        result = result_of(events)
        quiet = self._results[job].get(version_of(result))
        if result == quiet:
            return "refused" if job.is_refused else "equal"
        if was_cancelled and error_code(result) == "cancelled":
            return "cancelled"
        if was_cancelled and quiet and result.get("finish_reason") == ["cancelled"]:
            begun = {name: result.get(name, []) for name in ("tokens", "logprobs")}
            if all(quiet.get(name, [])[: len(part)] == part for name, part in begun.items()):
                return "cancelled"
        raise SoakError(f"{job} was answered with {result}, and by a quiet daemon with {quiet}.")
