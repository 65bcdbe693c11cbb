"""Runs the manual's code blocks as a reader would."""

import io
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

from tests.support.deployment import clean_environment

ROOT = Path(__file__).parents[2]


def blocks(page, heading):
    """The language and the code of each block under a heading."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    (section,) = re.findall(rf"^#+ {heading}\n(.*?)(?=^## |\Z)", text, re.M | re.S)
    return re.findall(r"```(\w+)\n(.*?)```", section, re.S)


def run(language, code, url, **variables):
    """In the working folder. Python must print what its comments say."""
    if language == "python":
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, {})
        lines = printed.getvalue().splitlines()
        assert lines == re.findall(r"print\(.*\)  # (.*)", code), lines
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = clean_environment(url=url) | {"PATH": path} | variables
        done = subprocess.run(["bash", "-ec", code], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
