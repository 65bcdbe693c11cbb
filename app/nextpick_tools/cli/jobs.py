"""Commands for jobs, strategies and timings."""

from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from nextpick_tools.cli import output
from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.options import AsJson, Filter, Params, PoolName, json_value, pairs
from nextpick_tools.cli.output import Failure, listing, note
from nextpick_tools.cli.service import Service, follow

app = Commands("Run, follow and cancel jobs.")

JobId = Annotated[str, Argument(metavar="JOB")]
Timeout = Annotated[float | None, Option(min=0, help="Give up after so many seconds. The job goes on.")]
_TIMES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]


@dataclass(frozen=True)
class JobFilters:
    pool: Annotated[str | None, Option("--pool", "-p")] = None
    state: Annotated[str | None, "queued, running, succeeded, failed or cancelled."] = None
    strategy: str | None = None
    kind: Annotated[str | None, "select, embed, report, ..."] = None
    since: Annotated[
        datetime | None,
        Option(formats=_TIMES, metavar="TIME", help="Such as 2026-03-01 or 2026-03-01T14:30."),
    ] = None
    until: Annotated[datetime | None, Option(formats=_TIMES, metavar="TIME")] = None


@app.command()
def run(
    client: Service,
    pool: PoolName,
    strategy: Annotated[str | None, "Default: the pool's."] = None,
    params: Params = None,
    batch_size: Annotated[int | None, Option("--batch-size", "-k", help="Default: the pool's.")] = None,
    seed: Annotated[int | None, "Default: it follows from the pool's seed."] = None,
    filter: Filter = None,
    queue: Annotated[str | None, "Which workers run it."] = None,
    wait: Annotated[bool, "Wait and print the picks, or print the job's id at once."] = True,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Rank a pool now. The result becomes its live ranking."""
    job = client.start_job(
        pool,
        strategy=strategy,
        params=pairs(params, "--param"),
        batch_size=batch_size,
        seed=seed,
        filter=json_value(filter, "--filter"),
        queue=queue,
    )
    if wait:
        note(f"Started job {job.id}.")
        output.picks(client.results(follow(client, job, timeout)), as_json)
    elif as_json:
        output.json_lines([job])
    else:
        print(job.id)


@app.command("wait")
def wait_for(client: Service, job: JobId, timeout: Timeout = None) -> None:
    """Wait for a job. The exit status is 0 only if it succeeds."""
    seconds = follow(client, job, timeout).timings.run_seconds
    note(f"Job {job} succeeded in {output.cell(seconds)} s.")


@app.command("list")
def list_jobs(
    client: Service,
    filters: JobFilters,
    limit: Annotated[int, Option(min=1, help="Show at most this many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show jobs, newest first."""
    columns = "id pool kind strategy state created=created_at seconds=timings.run_seconds error"
    listing(
        islice(client.jobs(**asdict(filters)), limit), as_json, columns, error=lambda job: job.error or ""
    )


@app.command()
def show(client: Service, job: JobId, as_json: AsJson = False) -> None:
    """Show a job's parameters, timings and diagnostics."""
    output.details(client.job(job), as_json)


@app.command()
def results(client: Service, job: JobId, as_json: AsJson = False) -> None:
    """Print a job's picks as CSV. --json adds why each was picked."""
    output.picks(client.results(job), as_json)


@app.command()
def cancel(client: Service, job: JobId) -> None:
    """Stop a job. One that has ended stays as it is."""
    state = client.cancel(job).state
    note(f"Job {job} is cancelled." if state == "cancelled" else f"Job {job} had {state} already.")


def timings(client: Service, filters: JobFilters, as_json: AsJson = False) -> None:
    """Show job times by strategy and phase, in seconds."""
    columns = "strategy phase count p50=p50_seconds p95=p95_seconds max=max_seconds"
    listing(client.timings(**asdict(filters)), as_json, columns)


def workers(client: Service, as_json: AsJson = False) -> None:
    """Show the live workers."""
    columns = "id device queues busy started=started_at"
    listing(client.workers(), as_json, columns, queues=lambda worker: ",".join(worker.queues))


def strategies(
    name: Annotated[str | None, Argument(help="Show this one's parameters and source.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the strategies. Needs no service."""
    from nextpick_server.work.strategies import describe_all

    known = describe_all()
    if name is None:
        listing(known, as_json, "name summary")
        return
    entry = next((entry for entry in known if entry.name == name), None)
    if entry is None:
        raise Failure(f"There is no strategy {name!r}. Choose from {', '.join(e.name for e in known)}.")
    if as_json:
        output.json_lines([entry])
        return
    facts = {"needs": ", ".join(entry.needs) or None, "tasks": ", ".join(entry.tasks), "source": entry.source}
    output.table([(entry.name, entry.summary), *facts.items()])
    print()
    parameters: dict[str, Any] = entry.params["properties"]
    rows = ((key, schema.get("default"), schema.get("description", "")) for key, schema in parameters.items())
    output.table([("parameter", "default", "meaning"), *rows])
