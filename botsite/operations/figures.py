"""A server's figures, read from the database and Redis, so that any web process has them all."""

from collections import Counter
from collections.abc import Iterable, Iterator

from django.db.models import Count, QuerySet, Sum
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from botsite.operations import broker
from guests.models import Guest, GuestHost, Provider, State, seconds_ago
from policy.plumbing import full_disk
from turns.models import Activity, Approval, ChatLink, ChatPost, Event, StopReason, Turn, Usage

# Deleting a bot deletes its turns, so a total of them could fall, which a counter must not.
RECENT_SECONDS = 600
TOKEN_KINDS = "input", "cache_write", "cache_read", "output"


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _turns()
        yield from _spending()
        yield from _guests()
        yield from _chat_apps()
        yield from _broker()
        yield from _disk()


def _counts(rows: QuerySet, field: str) -> Counter[str]:
    return Counter(dict(rows.order_by().values_list(field).annotate(Count("pk"))))


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"botsite_{name}", text, value)


def _gauges(name: str, text: str, label: str, keys: Iterable[str], counts: Counter[str]) -> Metric:
    """Every key gets a sample, so that a figure falls to zero instead of vanishing."""
    family = GaugeMetricFamily(f"botsite_{name}", text, labels=[label])
    for key in keys:
        family.add_metric([key], counts[key])
    return family


def _turns() -> Iterator[Metric]:
    unfinished = Turn.objects.unfinished()
    states = [state for state in Turn.State.values if state != Turn.State.DONE]
    yield _gauges("turns", "Unfinished turns.", "state", states, _counts(unfinished, "state"))
    ready = unfinished.filter(leased=False).exclude(due_at=None)
    yield _gauge("steps_waiting", "Turns that wait for a worker, or to retry.", ready.count())
    pending = Approval.objects.filter(state=Approval.State.PENDING, turn__in=unfinished)
    yield _gauge("approvals_pending", "Calls that wait for an owner.", pending.count())

    # Events are indexed by time, so a scrape costs the same however long the history is.
    since = seconds_ago(RECENT_SECONDS)
    lately = Event.objects.filter(created_at__gte=since).values("subject_id")
    ended = _counts(Turn.objects.filter(pk__in=lately, ended_at__gte=since), "stop_reason")
    text = "Turns that ended in the last ten minutes."
    yield _gauges("recent_stops", text, "stop_reason", StopReason.values, ended)
    recovered = Activity.objects.filter(pk__in=lately, kind="recovered").count()
    text = "Turns taken from a silent worker in the last ten minutes."
    yield _gauge("recent_recoveries", text, recovered)


def _spending() -> Iterator[Metric]:
    tokens = CounterMetricFamily("botsite_model_tokens", "Tokens.", labels=["model", "kind"])
    calls = CounterMetricFamily("botsite_model_calls", "Calls of a model.", labels=["model"])
    cost = CounterMetricFamily("botsite_model_cost_usd", "Dollars spent.", labels=["model"])
    columns = "calls", "cost_usd", *(f"{kind}_tokens" for kind in TOKEN_KINDS)
    sums: list[Sum] = [Sum(column) for column in columns]
    totals = Usage.objects.order_by("model").values_list("model").annotate(*sums)
    for model, call_count, dollars, *token_counts in totals:
        calls.add_metric([model], call_count)
        cost.add_metric([model], float(dollars))
        for kind, count in zip(TOKEN_KINDS, token_counts, strict=True):
            tokens.add_metric([model, kind], count)
    yield from (tokens, calls, cost)


def _guests() -> Iterator[Metric]:
    guests = Guest.objects.exclude(provider=Provider.NONE)
    yield _gauges("guests", "Computers.", "state", State.values, _counts(guests, "state"))
    hosts = GuestHost.objects.all()
    names = sorted(_counts(hosts, "name"))
    for name, text, counts in (
        ("up", "Whether it is alive.", _counts(hosts.alive(), "name")),
        ("draining", "Whether it is drained.", _counts(hosts.filter(draining=True), "name")),
        ("guests", "Its running guests.", _counts(guests.filter(state=State.RUNNING), "host")),
    ):
        yield _gauges(f"guest_host_{name}", text, "host", names, counts)


def _chat_apps() -> Iterator[Metric]:
    states = _counts(ChatLink.objects.all(), "state")
    yield _gauges("chat_links", "Links to chat apps.", "state", ChatLink.State.values, states)
    waiting = ChatPost.objects.filter(due_at__isnull=False).count()
    yield _gauge("chat_posts_waiting", "Messages that wait to go to a chat app.", waiting)


def _broker() -> Iterator[Metric]:
    try:
        delay_seconds, has_beat = broker.queue_delay_seconds(), bool(broker.beat_machine())
    except broker.RedisDown:
        is_up = False
    else:
        is_up = True
        yield _gauge("queue_delay_seconds", "The age of the oldest step in Redis.", delay_seconds)
        yield _gauge("beat_up", "Whether a beat has run lately.", has_beat)
    yield _gauge("redis_up", "Whether Redis answers.", is_up)


def _disk() -> Iterator[Metric]:
    free = full_disk.free_bytes()
    yield _gauge("disk_free_bytes", "Free space in this machine's BOTSITE_HOME.", free)
    yield _gauge("disk_full", "Whether that disk is full.", free < full_disk.MIN_FREE_BYTES)
