"""Which back end runs a workload, and why."""

import contextlib
import hashlib
from collections.abc import Sequence
from pathlib import Path

from afterturn.actors.kernel.backends import NAMES
from afterturn.actors.kernel.checks import check
from afterturn.actors.kernel.workload import TYPICAL, Check, Workload
from afterturn.schemas.base import Record
from afterturn.schemas.config import KernelConfig
from afterturn.schemas.errors import InvalidInput

# To displace numpy another must take under this share of its time, so that noise does not decide.
_CLEARLY_FASTER = 0.8


class Choice(Record):
    backend: str
    device: str
    reason: str
    warnings: list[str] = []


def on_numpy(reason: str, warnings: Sequence[str] = ()) -> Choice:
    return Choice(backend="numpy", device="cpu", reason=reason, warnings=list(warnings))


def decide(config: KernelConfig, workload: Workload, checks: Sequence[Check]) -> Choice:
    """Raises `InvalidInput` if the config names a back end that cannot run."""
    checks = [_within_budget(each, workload, config) for each in checks]
    if config.backend != "auto":
        named = next(each for each in checks if each.backend == config.backend)
        if named.problem:
            raise InvalidInput(f'kernel.backend is "{named.backend}", which cannot run: {named.problem}')
        reason = f"set by kernel.backend; relative error {named.error:.1e} on {workload.shapes}"
        return Choice(backend=named.backend, device=named.device or "", reason=reason)
    findings = "; ".join(f"{each.backend}: {each.problem or _milliseconds(each)}" for each in checks)
    warnings = [
        f"The {each.backend} kernel back end is not used: {each.problem}"
        for each in checks
        if each.problem and each.expected
    ]
    right = [each for each in checks if not each.problem]
    if not right:
        return on_numpy(f"none passed its check, and numpy needs no device ({findings})", warnings)
    best = min(right, key=lambda each: _seconds(each) * (_CLEARLY_FASTER if each.backend == "numpy" else 1))
    verdict = "the fastest" if best is min(right, key=_seconds) else "close to the fastest"
    reason = f"{verdict} that is right on {workload.shapes} ({findings})"
    return Choice(backend=best.backend, device=best.device or "", reason=reason, warnings=warnings)


class Chooser:
    """Keeps its findings in `folder`, so that a restarted actor neither waits nor changes its mind."""

    def __init__(self, config: KernelConfig, folder: Path | None = None) -> None:
        self._config = config
        self._folder = folder
        self._found: dict[tuple[str, str], Check] = {}

    def choose(self, workload: Workload) -> Choice:
        """Takes seconds, unless `knows(workload)`."""
        if self._config.backend == "numpy":
            return on_numpy("set by kernel.backend")
        return decide(self._config, workload, [self._check(name, workload) for name in self._candidates])

    def knows(self, workload: Workload) -> bool:
        return self._config.backend == "numpy" or all(
            self._recall(each, workload) for each in self._candidates
        )

    @property
    def _candidates(self) -> Sequence[str]:
        return NAMES if self._config.backend == "auto" else [self._config.backend]

    def _check(self, name: str, workload: Workload) -> Check:
        if found := self._recall(name, workload):
            return found
        found = check(name, workload)
        if found.problem and self._config.backend != "auto":
            return found  # there is nothing else to use, so the next call may as well try again
        self._found[name, workload.shapes] = found
        if path := self._path(name, workload):
            with contextlib.suppress(OSError):  # it only saves time
                path.write_text(found.model_dump_json(), encoding="utf-8")
        return found

    def _recall(self, name: str, workload: Workload) -> Check | None:
        key = name, workload.shapes
        if key not in self._found and (path := self._path(name, workload)):
            with contextlib.suppress(OSError, ValueError):
                self._found[key] = Check.model_validate_json(path.read_bytes())
        # What failed on the typical shapes is not given a second chance to crash or to hang.
        typical = self._found.get((name, TYPICAL.shapes))
        return self._found.get(key, typical if typical and typical.problem else None)

    def _path(self, name: str, workload: Workload) -> Path | None:
        digest = hashlib.sha256(workload.shapes.encode()).hexdigest()[:12]
        return self._folder and self._folder / f"{name}-{digest}.check"


def _within_budget(found: Check, workload: Workload, config: KernelConfig) -> Check:
    """A step that no new process could compile for would recycle the actor for ever."""
    needed = len(workload.groups)
    if found.backend != "ane" or found.problem or needed <= config.compile_budget:
        return found
    problem = f"a step needs {needed} programs, and kernel.compile_budget is {config.compile_budget}"
    return found.model_copy(update={"problem": problem})


def _seconds(found: Check) -> float:
    return found.seconds or 0.0


def _milliseconds(found: Check) -> str:
    return f"{1000 * _seconds(found):.3g} ms"
