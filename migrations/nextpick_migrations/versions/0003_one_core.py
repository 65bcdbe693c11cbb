"""What release 0.3.0 adds. Each change is a module of `nextpick_migrations.schema_0003`."""

import importlib
import pkgutil

from nextpick_migrations import schema_0003

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in sorted(module.name for module in pkgutil.iter_modules(schema_0003.__path__)):
        importlib.import_module(f"{schema_0003.__name__}.{name}").upgrade()
