from nextpick.schemas.fields import Page, Paging, PoolName
from nextpick.schemas.labels import (
    CurrentLabel,
    HistoryQuery,
    LabelEvent,
    LabelsAccepted,
    LabelsIn,
    Renames,
    RenamesQuery,
)
from nextpick.schemas.withdrawals import Restored, Withdrawal, WithdrawalIn, Withdrawals
from nextpick_server.api.labels import intake, service, withdrawals
from nextpick_server.web.call import AsAnnotator, AsAnyone, AsReader, AsWriter, InQuery
from nextpick_server.web.route import Number, guarded_router

router = guarded_router("labels")


@router.post("/pools/{pool}/labels")
async def post_labels(pool: PoolName, body: LabelsIn, call: AsAnnotator) -> LabelsAccepted:
    """Add, correct or retract labels, all or none. They are on disk before the answer comes."""
    post = intake.Post(body, call.caller, call.receipt)
    return await call.run_together(intake.add_all, post, len(body.labels) or 1)


@router.get("/pools/{pool}/labels")
def list_labels(pool: PoolName, paging: InQuery[Paging], call: AsReader) -> Page[CurrentLabel]:
    """Each labelled item's label as it stands."""
    return call.read(pool, service.current, paging)


@router.get("/pools/{pool}/labels/history")
def label_history(pool: PoolName, query: InQuery[HistoryQuery], call: AsReader) -> Page[LabelEvent]:
    """Every label, correction and retraction, oldest first."""
    return call.read(pool, service.history, query)


@router.get("/pools/{pool}/classes/renames")
def class_renames(pool: PoolName, query: InQuery[RenamesQuery], call: AsAnyone) -> Renames:
    """The classes with their epoch, and what became of earlier names. A labelling page follows them by it."""
    return call.read(pool, service.renames, query.since)


@router.get("/pools/{pool}/withdrawals")
def list_withdrawals(pool: PoolName, call: AsReader) -> Withdrawals:
    """The withdrawals so far, and the imports whose labels stand."""
    return call.read(pool, withdrawals.list_all)


@router.post("/pools/{pool}/withdrawals")
def withdraw_labels(pool: PoolName, body: WithdrawalIn, call: AsWriter) -> Withdrawal:
    """Take back every label of one annotator or one import. Items that are left with none are open again."""
    return call.change(pool, withdrawals.withdraw, body, call.caller.name)


@router.post("/pools/{pool}/withdrawals/{number}/undo")
def undo_withdrawal(pool: PoolName, number: Number, call: AsWriter) -> Restored:
    """Let a withdrawal's labels stand again, beside those that have come since."""
    return call.change(pool, withdrawals.undo, number, call.caller.name)
