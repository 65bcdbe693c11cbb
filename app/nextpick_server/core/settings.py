"""Configuration, from `NEXTPICK_*` environment variables."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from nextpick.images import MAX_PIXELS

MIB = 2**20
GIB = 2**30
PATH_PREFIX = r"(?:/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*"
DEFAULT_EMBEDDERS = {"text": "sentence-transformers/all-MiniLM-L6-v2", "image": "facebook/dinov2-small"}
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


def _origins(given: list[str]) -> list[str]:
    origins = [origin.lower().removesuffix("/") for origin in given]
    for origin in origins:
        found = re.fullmatch(r"https?://(?:\*\.)?[a-z0-9-]+(?:\.[a-z0-9-]+)*(?::([0-9]+))?", origin)
        if found is None or int(found[1] or 0) > 65535:
            raise ValueError(f"{origin!r} is not an origin like https://images.example.org, with no path")
    return origins


def _path_prefix(given: str) -> str:
    prefix = given.removesuffix("/")
    if not re.fullmatch(PATH_PREFIX, prefix):
        raise ValueError(f"{given!r} is not a path like /nextpick")
    return prefix


def _long_enough(key: SecretStr) -> SecretStr:
    if len(key) < 8:
        raise ValueError("must have at least 8 characters")
    return key


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="NEXTPICK_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    data_dir: Path = Path("nextpick-data")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    admin_key: Annotated[SecretStr, AfterValidator(_long_enough)] | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    image_origins: Annotated[CommaList, AfterValidator(_origins)] = []
    """Where the dashboard may load items' images from."""
    cors_origins: Annotated[CommaList, AfterValidator(_origins)] = []
    """Whose pages may call the API."""
    root_path: Annotated[str, AfterValidator(_path_prefix)] = ""
    webhook_hosts: CommaList = []

    database_silence_seconds: PositiveFloat = 5
    client_silence_seconds: PositiveFloat = 60
    shutdown_seconds: PositiveFloat = 25

    max_json_bytes: PositiveInt = 64 * MIB
    max_upload_bytes: PositiveInt = 16 * GIB
    max_queued_jobs: PositiveInt = 100
    max_requests_per_second: PositiveInt = 5000

    job_lease_seconds: PositiveFloat = 20
    job_timeout_seconds: PositiveFloat = 3600
    worker_memory_bytes: PositiveInt | None = None
    worker_cache_bytes: PositiveInt = 32 * GIB
    split_bytes: PositiveInt = GIB

    embedders: CommaList = [*DEFAULT_EMBEDDERS.values(), MULTILINGUAL_EMBEDDER]
    embedder_code: bool = False
    image_hosts: CommaList = Field(default_factory=list)
    image_folders: CommaList = Field(default_factory=list)
    max_image_bytes: PositiveInt = 32 * MIB
    max_image_pixels: PositiveInt = MAX_PIXELS

    keep_jobs: PositiveInt = 200
    keep_requests_seconds: PositiveFloat = 86_400
    housekeeping_seconds: PositiveFloat = 5

    def resolved_database_url(self) -> str:
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        self.folder()
        return f"sqlite:///{self.embedded_database()}"

    def embedded_database(self) -> Path:
        return self.data_dir.resolve() / "nextpick.db"

    def folder(self) -> Path:
        """The data folder, created if need be."""
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir.resolve()
