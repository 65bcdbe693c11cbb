"""What release 0.3.0 adds."""

from nextpick_migrations.schema_0003 import (
    audited_labels,
    embedders,
    heavy_jobs,
    job_history,
    keys_of_deleted_pools,
    labelling,
    learning_core,
    live_models,
    pool_columns,
    second_opinions,
    skip_notes,
    suggestion_errors,
    table_encodings,
)

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    audited_labels.upgrade()
    embedders.upgrade()
    heavy_jobs.upgrade()
    job_history.upgrade()
    keys_of_deleted_pools.upgrade()
    labelling.upgrade()
    learning_core.upgrade()
    live_models.upgrade()
    pool_columns.upgrade()
    second_opinions.upgrade()
    skip_notes.upgrade()
    suggestion_errors.upgrade()
    table_encodings.upgrade()
