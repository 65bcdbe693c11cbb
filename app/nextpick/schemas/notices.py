from pydantic import BaseModel, Field


class Notice(BaseModel):
    code: str = Field(
        description="`job_failed`, `no_worker`, `embedding_failed`, `partly_embedded`, `unread_texts`, "
        "`cut_texts`, `overlong_texts`, `stand_in`, `unreliable_annotator` or `waiting_for_experts`. "
        "More may come."
    )
    message: str
    job: str | None = Field(None, description="The job that it is about.")
