"""`/health` and `/metrics`. They need no key, so they name no room, user or agent and quote no error."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import get_args

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from talkbridge.access import Access
from talkbridge.alerts import AlertDispatcher
from talkbridge.boundary import Emitted
from talkbridge.core import Outlet
from talkbridge.sdk.outputs import ToolUse, Usage
from talkbridge.sdk.request import Ending
from talkbridge.store import Store, alerts, reports
from talkbridge.store.health import Health
from talkbridge.store.origin import Origin
from talkbridge.store.proposals import OPEN, UNENDED, StoredProposal
from talkbridge.store.tasks import Task, TaskEnding

_SECONDS = (0.01, 0.05, 0.25, 1, 5, 20, 60, 300, 1800)
_CHANNELS = dict.fromkeys(origin.channel for origin in Origin)


class Counters(Outlet):
    """The metrics that count what happens. The rest are read when they are asked for."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self._tasks = Histogram(
            "talkbridge_task_seconds",
            "Time from a request to its answer.",
            ["channel", "state"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._changes = Counter(
            "talkbridge_proposal_changes", "Proposals that entered a state.", ["state"], registry=registry
        )
        self._tools = Counter("talkbridge_tool_calls", "Tools that ran.", ["outcome"], registry=registry)
        self._tokens = Counter("talkbridge_tokens", "Tokens that models used.", ["kind"], registry=registry)
        # Prometheus sees no increase in a series that first appears at 1, so each starts at 0.
        for metric, *values in (
            (self._tasks, _CHANNELS, get_args(TaskEnding)),
            (self._changes, (*UNENDED, *get_args(Ending))),
            (self._tools, ("ok", "error")),
            (self._tokens, ("input", "output")),
        ):
            for labels in product(*values):
                metric.labels(*labels)

    def emitted(self, task: Task, output: Emitted) -> None:
        """Count tools and tokens. Their names are not labels, since an agent chooses them."""
        if isinstance(output, ToolUse):
            self._tools.labels("ok" if output.error is None else "error").inc()
        elif isinstance(output, Usage):
            self._tokens.labels("input").inc(output.input_tokens)
            self._tokens.labels("output").inc(output.output_tokens)

    def task_ended(self, task: Task) -> None:
        self._tasks.labels(task.origin.channel, task.state).observe((task.ended_at or 0) - task.created_at)

    def proposed(self, task: Task, proposal: StoredProposal, is_new: bool) -> None:
        if is_new:
            self.proposal_moved(proposal)

    def proposal_moved(self, proposal: StoredProposal) -> None:
        self._changes.labels(proposal.state).inc()


class Monitoring(Collector):
    """Serves the two routes. It is also the collector of the metrics that are read at each scrape."""

    def __init__(
        self,
        store: Store,
        access: Access,
        counters: Counters,
        dispatcher: AlertDispatcher,
        health: Callable[[], Health],
    ) -> None:
        self._store = store
        self._access = access
        self._dispatcher = dispatcher
        self._health = health
        self._registry = counters.registry
        ProcessCollector(registry=self._registry)
        self._registry.register(self)
        self.routes = [Route("/health", self._get_health), Route("/metrics", self._get_metrics)]

    def collect(self) -> Iterator[Metric]:
        health = self._health()
        yield from self._gauges(health)
        restarts = sum(health.restarts.values())
        yield CounterMetricFamily(
            "talkbridge_worker_restarts", "Workers replaced, not by a reload.", restarts
        )
        received = CounterMetricFamily(
            "talkbridge_alerts", "Alerts received, less repeats.", labels=["status"]
        )
        for status in get_args(alerts.Status):
            received.add_metric([status], self._dispatcher.received[status])
        yield received

    def _gauges(self, health: Health) -> Iterator[Metric]:
        store = self._store
        firing, untold = reports.alert_counts(store.database)
        rooms, posts = health.rooms.values(), store.posts.counts()
        # A room that has never been read shows in `rooms_healthy`.
        unread_for = max((health.at - room.read_at for room in rooms if room.read_at), default=0)
        proposals = store.proposals.in_state(*OPEN)
        open_for = max((health.at - proposal.created_at for proposal in proposals), default=0)
        for name, meaning, value in (
            ("healthy", "1 if /health answers 200.", health.healthy),
            ("rooms", "Rooms that are listed or matched.", health.room_count),
            ("rooms_healthy", "Rooms that are being read and answered.", health.healthy_room_count),
            ("room_read_age_seconds", "The longest time since a room's last good read.", unread_for),
            ("long_polls", "Long polls that Nextcloud may be holding.", health.polls),
            ("agents", "Agents in the config.", len(self._access.config.agents)),
            ("agents_faulty", "Agents with a fault that `talkbridge status` shows.", len(health.agents)),
            ("workers", "Agents whose worker process is alive.", health.workers),
            ("tasks_waiting", "Tasks that have not started.", store.tasks.count("waiting")),
            ("tasks_running", "Tasks that an agent is working on.", store.tasks.count("running")),
            ("proposals_open", "Proposals that wait for a decision.", len(proposals)),
            ("proposal_oldest_age_seconds", "How long the oldest open proposal has waited.", open_for),
            ("alerts_firing", "Alerts that have fired, and not resolved.", firing),
            ("alerts_waiting", "Alerts that their room has yet to be told of.", untold),
            ("posts_waiting", "Posts that Talk has not taken yet.", posts["waiting"]),
            ("posts_abandoned", "Posts that were given up.", posts["abandoned"]),
        ):
            yield GaugeMetricFamily(f"talkbridge_{name}", meaning, value)

    async def _get_health(self, request: Request) -> Response:
        healthy = self._health().healthy
        return JSONResponse({"healthy": healthy}, 200 if healthy else 503)

    async def _get_metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)
