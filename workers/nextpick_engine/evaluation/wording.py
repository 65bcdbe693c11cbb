"""Numbers in the sentences of reports and goals."""

from nextpick.schemas.reports import METRIC_NAMES, Metric, score_text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(count: float) -> int:
    """Rounds to two significant digits."""
    return int(float(f"{count:.2g}")) if count >= 100 else round(count)


def named_score(metric: Metric, value: float, bound: str = "") -> str:
    return f"{METRIC_NAMES[metric]} of {bound}{score_text(metric, value).replace('.0%', '%')}"
