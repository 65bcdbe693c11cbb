"""What release 0.2.0 adds."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
