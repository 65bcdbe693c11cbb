from typer.testing import CliRunner

from nextpick_tools.cli.main import app


def nextpick(*arguments, folder, url=None):
    """Runs a command that works on the database itself, in this process. Gives its output."""
    environment = {"NEXTPICK_DATABASE_URL": url, "NEXTPICK_DATA_DIR": str(folder)}
    return CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False).output
