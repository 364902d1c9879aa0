"""The systems that are compared, each in processes and a database of its own."""

import io
import os
import subprocess
import sys
import tarfile
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import psycopg

from tests.harness.deployment import PROJECT, Deployment
from tests.harness.postgres import Postgres
from tests.harness.waiting import until

HERE = Path(__file__).parent
PEERS_VENV = PROJECT / "build" / "benchmark-peers"
PEERS = "sdk", "dbos", "langgraph-delta", "langgraph-dicts", "langgraph-messages"
# The test harness shortens these. Empty, they are Botsite's defaults.
DEFAULT_TIMERS = {f"BOTSITE_{name}_SECONDS": "" for name in ("LEASE", "SWEEP", "MODEL_RETRY")}
# The first release, which is measured beside the working tree.
RELEASE = "d658281"
WARM_UP_ROUNDS = 20
SENDERS = 4


@dataclass
class Job:
    """One turn, and when the stand-in got and answered each of its requests."""

    rounds: int
    model_seconds: float = 0
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sent: float = 0
    arrived: list[float] = field(default_factory=list)
    answered: list[float] = field(default_factory=list)
    first_request: str = ""

    @property
    def text(self) -> str:
        return f"Work through job:{self.id}:{self.rounds}:{self.model_seconds} please."

    @property
    def overheads_ms(self) -> list[float]:
        pairs = zip(self.answered, self.arrived[1:], strict=False)
        return [(request - reply) * 1000 for reply, request in pairs]


@contextmanager
def process(command: list[Any], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=PROJECT, text=True, bufsize=1, **pipes, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def peers_python() -> Path:
    """Install the peers, unless these very pins are installed already."""
    wanted, installed = HERE / "requirements.txt", PEERS_VENV / "requirements.txt"
    python = PEERS_VENV / "bin" / "python"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", "--clear", PEERS_VENV], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def checkout_of(commit: str) -> Path:
    folder = PROJECT / "build" / commit
    if not folder.exists():
        files = subprocess.check_output(["git", "archive", commit], cwd=PROJECT)
        with tarfile.open(fileobj=io.BytesIO(files)) as archive:
            archive.extractall(folder, filter="data")
    return folder


class Bench(ExitStack):
    """One stand-in and one PostgreSQL server, which commits to disk as it does by default."""

    def __enter__(self) -> "Bench":
        self.postgres = self.enter_context(Postgres(max_connections=200))
        model = self.enter_context(process([sys.executable, "-m", f"{__package__}.model"]))
        self.url = model.stdout.readline().strip()
        self.http = self.enter_context(httpx2.Client(base_url=self.url, trust_env=False))
        return self

    def await_end(self, job: Job) -> None:
        seconds = 60 + (job.rounds + 1) * (job.model_seconds + 1)
        report = self.http.get(f"/{job.id}", timeout=seconds).json()
        fault = report.pop("fault")
        assert not fault, fault
        vars(job).update(report)

    @contextmanager
    def systems(self, names: list[str], workers: int = 1) -> Iterator[dict[str, "System"]]:
        """Start them afresh and warm them up. The peers are given Botsite's prompt and tools."""
        with ExitStack() as stack:
            started: dict[str, System] = {
                "botsite": stack.enter_context(Botsite(self, workers=workers))
            }
            request = started["botsite"].run(Job(WARM_UP_ROUNDS))[0].first_request
            if RELEASE in names:
                release = Botsite(self, checkout_of(RELEASE), workers)
                started[RELEASE] = stack.enter_context(release)
                release.run(Job(WARM_UP_ROUNDS))
            for name in [name for name in names if name in PEERS]:
                started[name] = stack.enter_context(Peer(self, name, request))
                started[name].run(Job(WARM_UP_ROUNDS))
            yield started


class System(ExitStack, ABC):
    # The processes that run the turns.
    pids: list[int]

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self.bench, self.database = bench, bench.postgres.new_database()

    @abstractmethod
    def run(self, *jobs: Job) -> tuple[Job, ...]:
        """Run the jobs at once, to their ends."""

    def sql(self, statement: str) -> Any:
        with psycopg.connect(self.database, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchone()[0] if cursor.description else None

    def stored_bytes(self) -> int:
        """Live rows and their indexes, as PostgreSQL has compressed them."""
        self.sql("VACUUM FULL")
        return int(
            self.sql("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables") or 0
        )

    def peak_memory_mb(self) -> float:
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return max(int(one.partition("VmHWM:")[2].split()[0]) for one in statuses) / 1024

    def cpu_ms(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in self.pids)
        ticks = sum(sum(map(int, stat.split()[11:13])) for stat in stats)
        return ticks * 1000 / os.sysconf("SC_CLK_TCK")


class Peer(System):
    def __init__(self, bench: Bench, name: str, request: str) -> None:
        super().__init__(bench)
        env = {
            "ANTHROPIC_BASE_URL": bench.url,
            "ANTHROPIC_API_KEY": "not-a-real-key",
            "DATABASE_URL": self.database,
        }
        command = [peers_python(), "-I", HERE / "peers.py", name]
        self.child = self.enter_context(process(command, env=env))
        self.pids = [self.child.pid]
        print(request, file=self.child.stdin)

    def run(self, *jobs: Job) -> tuple[Job, ...]:
        for job in jobs:
            job.sent = time.monotonic()
            print(job.text, file=self.child.stdin)
        for job in jobs:
            assert self.child.stdout.readline(), "the peer has died"
            self.bench.await_end(job)
        return jobs


class Botsite(System):
    def __init__(self, bench: Bench, project: Path = PROJECT, workers: int = 1) -> None:
        super().__init__(bench)
        slots = {"BOTSITE_WORKER_SLOTS": "600"} if workers > 1 else {}
        deployment = Deployment(bench, BOTSITE_MAX_BOTS="1000000", **DEFAULT_TIMERS, **slots)
        deployment.env["DATABASE_URL"], deployment.project = self.database, project
        self.deployment = self.enter_context(deployment)
        self.api = deployment.user("owner")
        for number in range(1, workers):
            deployment.start(f"worker-{number}")
        self.pids = [one.pid for name, one in deployment.processes.items() if "worker" in name]

    def new_bot(self) -> str:
        return self.api.post("/bots/", name=uuid.uuid4().hex, provider="none")["id"]

    def send(self, bot: str, job: Job) -> str:
        job.sent = time.monotonic()
        return self.api.post(f"/bots/{bot}/messages/", text=job.text)["turn"]

    def finish(self, turn: str) -> None:
        reason = until(lambda: self.api.get(f"/turns/{turn}/")["stop_reason"], "the turn to end")
        assert reason == "finished", self.deployment.logs()

    def run(self, *jobs: Job) -> tuple[Job, ...]:
        bots = [self.new_bot() for _ in jobs]
        with ThreadPoolExecutor(SENDERS) as senders:
            turns = list(senders.map(self.send, bots, jobs))
        for job in jobs:
            self.bench.await_end(job)
        for turn in turns:
            self.finish(turn)
        return jobs

    def stored_bytes(self) -> int:
        files = [path for path in (self.deployment.home / "files").rglob("*") if path.is_file()]
        return super().stored_bytes() + sum(path.stat().st_size for path in files)
