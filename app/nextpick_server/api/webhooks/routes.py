from nextpick.schemas.fields import PoolName
from nextpick.schemas.webhooks import Webhook, WebhookIn
from nextpick_server.api.webhooks import service
from nextpick_server.web.call import AsReader, AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("webhooks")


@router.put("/pools/{pool}/webhook")
def put_webhook(pool: PoolName, body: WebhookIn, call: AsWriter) -> Webhook:
    """Have a signed message posted when a job or the goal ends, or a model goes live.

    Waiting messages go to the new URL.
    """
    return call.change(pool, service.put, body, call.settings.webhook_hosts)


@router.get("/pools/{pool}/webhook")
def get_webhook(pool: PoolName, call: AsReader) -> Webhook:
    """How the deliveries are going."""
    return call.read(pool, service.get)


@router.delete("/pools/{pool}/webhook", status_code=204)
def delete_webhook(pool: PoolName, call: AsWriter) -> None:
    """Send no more, not even the messages that wait."""
    call.change(pool, service.delete)
