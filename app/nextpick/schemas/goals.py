from pydantic import BaseModel, Field

from nextpick.schemas.fields import JsonObject, Request, Time, Wait
from nextpick.schemas.goal_figures import Verdict


class GoalQuery(Request):
    wait: Wait = Field(0, description="Have a stale goal judged now, and wait up to so many seconds for it.")


class GoalStatus(Verdict):
    goal: JsonObject
    machine_labels: int = Field(description="How many stand now.")
    decided_at: Time | None = Field(description="When the figures were found. Null before the first step.")
    stale: bool = Field(description="The pool has changed since.")
    computing: bool = Field(description="A job is judging the goal now.")
    error: str | None = Field(description="Why the last such job failed.")


class Revoked(BaseModel):
    revoked: int
