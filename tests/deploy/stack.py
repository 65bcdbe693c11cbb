"""The services of docker-compose.yml as plain processes. Only their addresses and /data are changed."""

import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import yaml

from tests.support.deployment import clean_environment
from tests.support.servers import Postgres, free_port, wait_until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
EXAMPLE = dict(re.findall(r"^(\w+)=(.*)$", (ROOT / ".env.example").read_text(), re.MULTILINE))
SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "NEXTPICK_ADMIN_KEY")


class Stack(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.folder, self.log = folder, folder / "log"
        self.variables = EXAMPLE | {name: secrets.token_hex(32) for name in SECRETS}
        self._settings = settings
        self._ports = {"6379": free_port(), "8000": free_port()}
        self.url = f"http://127.0.0.1:{self._ports['8000']}"
        self.processes = {}

    def up(self):
        self._start_postgres()
        self.await_health("postgres")
        self.start("redis")
        assert self.start("migrate").wait() == 0, self.log.read_text()
        self.await_health("redis")
        for name in ("api", "worker"):
            self.start(name)
        for name in ("api", "worker"):
            self.await_health(name)

    def _start_postgres(self):
        """Does what the image's entry point would: makes the database, and asks for the password."""
        self.postgres = server = self.enter_context(closing(Postgres()))
        self._ports["5432"] = server.port
        given = self.environment("postgres")
        server.administer(f"CREATE DATABASE {given['POSTGRES_USER']}")
        server.administer(f"ALTER USER {given['POSTGRES_USER']} PASSWORD '{given['POSTGRES_PASSWORD']}'")
        server.stop()
        (server.folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        server.options += SERVICES["postgres"]["command"][1:]
        server.start()

    def _resolve(self, text):
        text = re.sub(r"\b(postgres|redis):(?=\d)", "127.0.0.1:", text).replace("0.0.0.0", "127.0.0.1")
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self._ports[port[0]]), text)
        return re.sub(r"\$\$|\$\{(\w+)[^}]*}", lambda use: self.variables[use[1]] if use[1] else "$", text)

    def environment(self, name):
        programs = [Path(sys.executable).parent, self.postgres.binaries, os.environ["PATH"]]
        own = {variable: self._resolve(value) for variable, value in SERVICES[name]["environment"].items()}
        path = {"PATH": os.pathsep.join(map(str, programs))}
        return clean_environment(data_dir=self.folder / name, **self._settings) | own | path

    def start(self, name):
        command = [self._resolve(word) for word in SERVICES[name]["command"]]
        if name == "redis":
            command += ["--bind", "127.0.0.1", "--logfile", os.devnull]
        with self.log.open("a") as log:
            # The migration talks to a person, and not in JSON.
            output = subprocess.DEVNULL if name == "migrate" else log
            process = subprocess.Popen(
                command, env=self.environment(name), stdout=output, stderr=log, cwd=self.folder
            )
        self.callback(process.wait)
        self.callback(process.kill)
        self.processes[name] = process
        return process

    def is_healthy(self, name):
        form, *words = map(self._resolve, SERVICES[name]["healthcheck"]["test"])
        command = {"CMD": words, "CMD-SHELL": ["sh", "-c", *words]}[form]
        return subprocess.run(command, env=self.environment(name), capture_output=True).returncode == 0

    def await_health(self, name):
        def healthy():
            assert name == "postgres" or self.processes[name].poll() is None, self.log.read_text()
            # Some checks start Python, and would take the time of the processes that they wait for.
            time.sleep(0.5)
            return self.is_healthy(name)

        wait_until(healthy, f"{name} to be healthy")
