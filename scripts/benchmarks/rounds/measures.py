"""The five measures. Each starts its systems afresh, and prints a table."""

import json
import subprocess
import sys
from argparse import Namespace
from collections import defaultdict
from operator import truediv
from statistics import fmean, median, quantiles

from scripts.benchmarks.rounds.systems import (
    PEERS,
    RELEASE,
    WARM_UP_ROUNDS,
    Bench,
    Botsite,
    Job,
    System,
)
from tests.harness.deployment import PROJECT
from tests.harness.waiting import until


def table(title: str, heads: list[str], rows: dict[str, list[float]]) -> None:
    print(f"\n{title}\n\n| | {' | '.join(heads)} |\n|{' --- |' * (len(heads) + 1)}")
    for name, figures in rows.items():
        cells = (f"{one:,.0f}" if one >= 100 else f"{one:.3g}" for one in figures)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def p95(values: list[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]


def interleaved(systems: dict[str, System], rounds: int, repeats: int) -> dict[str, list[Job]]:
    """Give each system one turn at a time, and let another go first at each repeat."""
    names, jobs = list(systems), defaultdict(list)
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            jobs[name] += systems[name].run(Job(rounds))
    return jobs


def overhead(bench: Bench, options: Namespace) -> None:
    """From the model's reply to the next request's arrival."""
    with bench.systems(options.peers or [RELEASE, *PEERS]) as systems:
        jobs = interleaved(systems, options.rounds, options.repeats)
    means = {name: [fmean(job.overheads_ms) for job in turns] for name, turns in jobs.items()}
    # Of turns that ran within seconds of each other, since a shared machine's speed drifts.
    ratios = {name: median(map(truediv, means["botsite"], ms)) for name, ms in means.items()}
    table(
        f"A round's mean overhead in a {options.rounds}-round turn, over {options.repeats} turns",
        ["Median turn, ms", "Best", "Worst", "Botsite ÷ this"],
        {name: [median(ms), min(ms), max(ms), ratios[name]] for name, ms in means.items()},
    )


def length(bench: Bench, options: Namespace) -> None:
    """Late rounds of one long turn against early ones."""
    last, window, rows = options.long_rounds, options.long_rounds // 20, {}
    with bench.systems(options.peers or [RELEASE]) as systems:
        # A machine's speed drifts within one such turn, so one ratio alone says little.
        for name, jobs in interleaved(systems, last, options.repeats).items():
            early = [fmean(job.overheads_ms[window : 2 * window]) for job in jobs]
            late = [fmean(job.overheads_ms[-window:]) for job in jobs]
            ratios = sorted(map(truediv, late, early))
            rows[name] = [median(early), median(late), median(ratios), ratios[0], ratios[-1]]
    table(
        f"Rounds {last - window:,} to {last:,} against {window} to {2 * window}, "
        f"over {options.repeats} turns",
        ["Early, ms", "Late, ms", "Median ratio", "Best", "Worst"],
        rows,
    )


def storage(bench: Bench, options: Namespace) -> None:
    """Growth of the tables, their indexes and stored files."""
    stored, for_recall = {}, {}
    recall_size = "SELECT coalesce(pg_total_relation_size(to_regclass('turns_droppedtext')), 0)"
    with bench.systems(
        [name for name in options.peers or [RELEASE, *PEERS] if name != "sdk"]
    ) as systems:
        for name, system in systems.items():
            before, recall_before = system.stored_bytes(), system.sql(recall_size)
            system.run(Job(options.stored_rounds))
            stored[name] = (system.stored_bytes() - before) / 1024
            for_recall[name] = (system.sql(recall_size) - recall_before) / 1024
    table(
        f"Stored for a {options.stored_rounds}-round turn",
        ["KB", "Of which for recall", "Botsite ÷ this"],
        {name: [kb, for_recall[name], stored["botsite"] / kb] for name, kb in stored.items()},
    )


def crowd(bench: Bench, options: Namespace) -> None:
    """Many turns of three model calls at once, each timed from the sending of its message."""
    seconds, rows = options.model_seconds, {}
    with bench.systems(options.peers or [RELEASE], options.workers) as systems:
        for name, system in systems.items():
            cpu_before_ms = system.cpu_ms()
            jobs = system.run(*(Job(2, seconds) for _ in range(options.turns)))
            spans = [span for job in jobs for span in zip(job.arrived, job.answered, strict=True)]
            rows[name] = [
                p95([(job.answered[-1] - job.sent) / (3 * seconds) for job in jobs]),
                p95([(job.answered[0] - job.sent) / seconds for job in jobs]),
                max(sum(start <= at < end for start, end in spans) for at, _ in spans),
                (system.cpu_ms() - cpu_before_ms) / (3 * options.turns),
                system.peak_memory_mb(),
            ]
    table(
        f"{options.turns} turns at once on {options.workers} worker(s), with a {seconds:g} s model",
        [
            "Turn ÷ model's time, p95",
            "First reply, likewise",
            "Most calls at once",
            "Worker CPU a round, ms",
            "Peak MB",
        ],
        rows,
    )


def parked(bench: Bench, options: Namespace) -> None:
    """Two servers take turns, and one of them has parked turns. All are the same owner's."""
    with Botsite(bench) as empty, Botsite(bench) as full:
        servers = {"none parked": empty, f"{options.parked:,} parked": full}
        _park(full, options.parked)
        for server in servers.values():
            server.run(Job(WARM_UP_ROUNDS))
            server.sql("ANALYZE")
        slots = {name: _busy_slots(server) for name, server in servers.items()}
        jobs = interleaved(servers, options.rounds, options.repeats)
        # A copy resumes like the original, so it was a real parked turn.
        copy = full.api.get("/approvals/?state=pending&ordering=-created_at")["results"][0]
        full.api.post(f"/approvals/{copy['id']}/decide/", decision="allow")
        full.finish(copy["turn"])
    ms = {n: median((job.answered[-1] - job.sent) * 1000 for job in jobs[n]) for n in servers}
    table(
        f"A {options.rounds}-round turn beside parked turns, over {options.repeats} turns",
        ["Slots in use", "Median turn, ms", "Ratio"],
        {name: [slots[name], ms[name], ms[name] / ms["none parked"]] for name in servers},
    )


def _park(server: Botsite, count: int) -> None:
    bot = server.new_bot()
    server.api.post("/rules/", bot=bot, effect="ask", tool="save_note")
    server.send(bot, Job(1))
    until(lambda: server.api.all("/approvals/"), "the turn to park")
    copying = f"from {__package__}.copies import copy_bot; copy_bot({bot!r}, {count - 1})"
    _python(server, "manage.py", "shell", "--command", copying)
    assert server.sql("SELECT count(*) FROM turns_turn WHERE state = 'waiting'") == count


def _busy_slots(server: Botsite) -> int:
    question = "inspect", "active", "--json", "--timeout=5"
    return sum(
        map(len, json.loads(_python(server, "-m", "celery", "-A", "botsite", *question)).values())
    )


def _python(server: Botsite, *arguments: str) -> bytes:
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=PROJECT, env=server.deployment.env)


MEASURES = {measure.__name__: measure for measure in (overhead, length, storage, crowd, parked)}
