from typing import Annotated, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Extensible, Name, Request, example
from nextpick.schemas.jobs import FinalState

Event = Literal["goal.ended", "model.live"]

_BASE64 = "[A-Za-z0-9+/]"


class WebhookIn(Request):
    model_config = example(
        {
            "url": "https://hooks.example.com/nextpick",
            "secret": "whsec_" + "c2VjcmV0" * 4,
            "states": ["failed"],
        }
    )

    url: Annotated[str, Field(max_length=2000, description="Its host must be in NEXTPICK_WEBHOOK_HOSTS.")]
    secret: str = Field(
        pattern=rf"^whsec_({_BASE64}{{4}}){{8,21}}({_BASE64}{{2}}==|{_BASE64}{{3}}=)?$",
        description="`whsec_` and 24 to 64 random bytes in base64. It signs the messages.",
    )
    states: list[FinalState] = Field(
        ["succeeded", "failed", "cancelled"],
        min_length=1,
        max_length=3,
        description="The ends to be told of.",
    )
    kinds: list[Name] = Field(
        ["select", "embed"], max_length=20, description="The kinds of job to be told of, if any."
    )
    events: list[Event] = Field(
        [], max_length=2, description="Also to be told of: the goal's end, and a new live model."
    )


class Webhook(BaseModel):
    origin: str = Field(description="The rest of the URL may be a secret, so it is never shown.")
    states: list[Extensible[FinalState]]
    kinds: list[str]
    events: list[Extensible[Event]] = []
    pending: int
    delivered: int
    abandoned: int = Field(description="Messages given up after their last try.")
    last_error: str | None = Field(description="Null if the latest try succeeded.")
