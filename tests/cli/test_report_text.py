from unittest import mock

from nextpick.schemas.reports import Report
from nextpick_tools.cli.report import report


def test_the_control_of_a_regression_is_shown_in_the_same_metric_as_its_curve(capsys):
    def point(value):
        return {"labels": 40, "accuracy": {"value": value, "low": 0.5, "high": 0.9}}

    lead = {"value": 0.1, "low": 0, "high": 0.2}
    stopping = {"advice": "continue", "code": "improving", "reason": ""}
    found = Report(
        metric="r_squared",
        labels=40,
        holdout={"labelled": 20, "waiting": 0, "missed": 0},
        accuracy=point(0.8)["accuracy"],
        curve=[point(0.8)],
        classes=[],
        control={
            "labels": 40,
            "curve": [point(0.7)],
            "advantage": lead,
            "labels_saved": lead,
            "verdict": "unclear",
        },
        stopping=stopping | dict.fromkeys(("stability", "coverage", "expected_gain")),
        warnings=[],
    )
    view = mock.Mock(result=found, notices=[], stale=False, error=None)
    report(mock.Mock(**{"report.return_value": view}), "pool")
    assert "0.800 (0.500 to 0.900)  0.700 (0.500 to 0.900)" in capsys.readouterr().out
