"""Commands for jobs, strategies and timings."""

from dataclasses import asdict
from itertools import islice
from typing import Annotated, Any

import typer

from nextpick_tools.cli import output
from nextpick_tools.cli.options import (
    AsJson,
    Filter,
    JobFilters,
    Params,
    PoolName,
    Url,
    grouped,
    json_value,
    pairs,
)
from nextpick_tools.cli.output import Failure, note
from nextpick_tools.cli.service import connect, follow

app = typer.Typer(help="Run, follow and cancel jobs.", no_args_is_help=True)

JobId = Annotated[str, typer.Argument(metavar="JOB")]
Timeout = Annotated[float | None, typer.Option(min=0, help="Give up after so many seconds. The job goes on.")]


@app.command()
def run(
    pool: PoolName,
    strategy: Annotated[str | None, typer.Option(help="Default: the pool's.")] = None,
    params: Params = None,
    batch_size: Annotated[int | None, typer.Option("--batch-size", "-k", help="Default: the pool's.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: drawn at random.")] = None,
    filter: Filter = None,
    queue: Annotated[str | None, typer.Option(help="Which workers run it.")] = None,
    wait: Annotated[
        bool, typer.Option(help="Wait and print the picks, or print the job's id at once.")
    ] = True,
    timeout: Timeout = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Rank a pool now. The result becomes its live ranking."""
    with connect(url) as client:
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
def wait_for(job: JobId, timeout: Timeout = None, url: Url = None) -> None:
    """Wait for a job. The exit status is 0 only if it succeeds."""
    with connect(url) as client:
        seconds = follow(client, job, timeout).timings.run_seconds
    note(f"Job {job} succeeded in {output.cell(seconds)} s.")


@app.command("list")
@grouped
def list_jobs(
    filters: JobFilters,
    limit: Annotated[int, typer.Option(min=1, help="Show at most this many.")] = 20,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show jobs, newest first."""
    with connect(url) as client:
        output.listing(
            islice(client.jobs(**asdict(filters)), limit),
            as_json,
            "id pool kind strategy state created seconds error",
            lambda job: (
                *(job.id, job.pool, job.kind, job.strategy, job.state),
                *(job.created_at, job.timings.run_seconds, job.error or ""),
            ),
        )


@app.command()
def show(job: JobId, as_json: AsJson = False, url: Url = None) -> None:
    """Show a job's parameters, timings and diagnostics."""
    with connect(url) as client:
        output.details(client.job(job), as_json)


@app.command()
def results(job: JobId, as_json: AsJson = False, url: Url = None) -> None:
    """Print a job's picks as CSV. --json adds why each was picked."""
    with connect(url) as client:
        output.picks(client.results(job), as_json)


@app.command()
def cancel(job: JobId, url: Url = None) -> None:
    """Stop a job. One that has ended stays as it is."""
    with connect(url) as client:
        state = client.cancel(job).state
    note(f"Job {job} is cancelled." if state == "cancelled" else f"Job {job} had {state} already.")


@grouped
def timings(filters: JobFilters, as_json: AsJson = False, url: Url = None) -> None:
    """Show job times by strategy and phase, in seconds."""
    with connect(url) as client:
        output.listing(
            client.timings(**asdict(filters)),
            as_json,
            "strategy phase count p50 p95 max",
            lambda row: (
                row.strategy,
                row.phase,
                row.count,
                row.p50_seconds,
                row.p95_seconds,
                row.max_seconds,
            ),
        )


def workers(as_json: AsJson = False, url: Url = None) -> None:
    """Show the live workers."""
    with connect(url) as client:
        output.listing(
            client.workers(),
            as_json,
            "id device queues busy started",
            lambda worker: (
                worker.id,
                worker.device,
                ",".join(worker.queues),
                worker.busy,
                worker.started_at,
            ),
        )


def strategies(
    name: Annotated[str | None, typer.Argument(help="Show this one's parameters and source.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the strategies. Needs no service."""
    from nextpick_server.work.strategies import describe_all

    known = describe_all()
    if name is None:
        output.listing(known, as_json, "name summary", lambda entry: (entry.name, entry.summary))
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
