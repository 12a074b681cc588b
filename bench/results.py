"""One run's measurements, and their JSON file."""

import json
import platform
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bench import tfcompile
from bench.engines import LLAMA, PEERS
from bench.race import Entry
from bench.tools import execute

FORMAT_VERSION = 2
PEER_PACKAGES = {"onnxruntime": "onnxruntime", "openvino": "openvino", "litert": "ai-edge-litert"}


def peer_versions() -> list[str]:
    """Of those that are installed: a run of some engines does not need the rest."""
    found = []
    for peer, package in PEER_PACKAGES.items():
        with suppress(PackageNotFoundError):
            found.append(f"{PEERS[peer]} {version(package)}")
    builds = (file.name.split("-")[1] for file in LLAMA.glob("conda-meta/llama.cpp-*.json"))
    found += [f"llama.cpp {build}" for build in builds]
    return found + [f"tfcompile {tfcompile.VERSION}"] * tfcompile.installed()


def describe_machine() -> str:
    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = cpu[0] if cpu else platform.machine()
    compiler = execute("cc", "--version").stdout.splitlines()[0]
    return f"{name} ({tfcompile.host_cpu()}); {compiler}; {', '.join(peer_versions())}"


@dataclass
class Results:
    machine: str
    models: dict[str, list[Entry]] = field(default_factory=dict)
    accuracy: dict[str, dict[str, float]] = field(default_factory=dict)  # by study

    def entry(self, model: str, engine: str, threads: int = 1) -> Entry | None:
        found = (e for e in self.models[model] if (e.engine, e.threads) == (engine, threads))
        return next(found, None)

    def seconds(self, model: str, engine: str, threads: int = 1) -> float | None:
        entry = self.entry(model, engine, threads)
        return entry.seconds if entry else None

    def fact(self, model: str, engine: str, name: str) -> float | None:
        entry = self.entry(model, engine)
        return entry.facts.get(name) if entry else None

    def failures(self) -> list[tuple[str, Entry]]:
        return [(name, e) for name, entries in self.models.items() for e in entries if e.failure]

    def fastest_peer(self, model: str, threads: int = 1) -> str | None:
        times = {peer: time for peer in PEERS if (time := self.seconds(model, peer, threads))}
        return min(times, key=times.__getitem__, default=None)

    def speedup(self, model: str, threads: int = 1) -> float | None:
        """Ingot's speed over the fastest peer's."""
        peer = self.fastest_peer(model, threads)
        theirs = self.seconds(model, peer, threads) if peer else None
        return ratio(theirs, self.seconds(model, "ingot", threads))

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"version": FORMAT_VERSION, **asdict(self)}, indent=1))

    @staticmethod
    def load(path: Path) -> "Results":
        data = json.loads(path.read_text())
        if data["version"] != FORMAT_VERSION:
            raise SystemExit(f"{path}: version {data['version']}, expected {FORMAT_VERSION}")
        models = {name: [Entry(**e) for e in entries] for name, entries in data["models"].items()}
        return Results(data["machine"], models, data["accuracy"])


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None
