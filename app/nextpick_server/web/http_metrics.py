"""The only metrics that an API process keeps itself."""

from prometheus_client import CollectorRegistry, Histogram

PROCESS_METRICS = CollectorRegistry()
HTTP_SECONDS = Histogram(
    "nextpick_http_request_seconds",
    "Time to answer a request.",
    ("method", "route", "status"),
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 5, 30),
    registry=PROCESS_METRICS,
)
