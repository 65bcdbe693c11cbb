"""The flags that set a goal, and `nextpick goal`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Exit, Option

from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, PoolName, json_value
from nextpick_tools.cli.output import counted, note, progress_bar, say, warn
from nextpick_tools.cli.service import Service

if TYPE_CHECKING:
    from nextpick.schemas.goals import GoalStatus

STOPPED_SHORT = 3


@dataclass(frozen=True)
class GoalFlags:
    goal: Annotated[str | None, "What to work towards: model, finish, find or none."] = None
    accuracy: Annotated[float | None, "Goal model: the accuracy to show, such as 0.9."] = None
    max_error: Annotated[
        float | None, "Goal finish: the share of the pool that may be wrong. Default: 0.05."
    ] = None
    confidence: Annotated[float | None, "Goal finish: of the certificate. Default: 0.95."] = None
    class_: Annotated[str | None, Option("--class", help="Goal find: the class to find.")] = None
    recall: Annotated[float | None, "Goal find: the share of it to find. Default: 0.95."] = None
    guaranteed: Annotated[
        bool | None, Option("--guaranteed", help="Goal find: show the recall by a random sample.")
    ] = None

    def settings(self) -> dict[str, Any]:
        """The pool setting `goal`, if the flags say anything of it."""
        given = {name.rstrip("_"): value for name, value in asdict(self).items() if value is not None}
        kind = given.pop("goal", None)
        if kind in (None, "none"):
            for name in given:
                raise BadParameter(
                    "it belongs to a goal. Add --goal.", param_hint=f"--{name.replace('_', '-')}"
                )
            return {"goal": None} if kind else {}
        return {"goal": (json_value(kind, "--goal") if kind.startswith("{") else {"kind": kind}) | given}


def goal(
    client: Service,
    pool: PoolName,
    *,
    flags: GoalFlags,
    revoke: Annotated[bool, "Withdraw the machine labels first."] = False,
    wait: Annotated[float, Option(min=0, help="Seconds to wait while the goal is being judged.")] = 60,
    as_json: AsJson = False,
) -> None:
    """Show where a pool's goal stands, or set one. It exits with 3 if it stopped short of its target."""
    if settings := flags.settings():
        client.update_pool(pool, **settings)
    if revoke:
        note(f"Revoked {counted(client.revoke_machine_labels(pool).revoked, 'machine label')}.")
    if flags.goal == "none":
        note(f"{pool} has no goal now.")
        return
    with progress_bar("Judging the goal"):
        status = client.goal(pool, wait=wait)
    notices = client.pool(pool).notices
    if as_json:
        output.json_lines([status])
    else:
        left = f" About {counted(status.labels_left, 'label')} to go." if status.labels_left else ""
        version = (
            f" The figures are for model {status.model.model}." if status.model and status.model.model else ""
        )
        say(f"Goal {status.goal['kind']}: {status.state}. {status.message}{left}{version}")
        note_machine_labels(pool, status)
    # A failed job is in `error` already.
    warn(*filter(None, [status.error, *(one.message for one in notices if one.code != "job_failed")]))
    if status.state == "stopped":
        raise Exit(STOPPED_SHORT)


def note_machine_labels(pool: str, status: "GoalStatus") -> None:
    if status.machine_labels:
        note(f"`nextpick export --pool {pool} --machine-labels` writes all the labels.")
