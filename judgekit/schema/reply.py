"""A judge's reply, as the cache keeps it."""

from pydantic import JsonValue

from judgekit.schema.base import Model


class Reply(Model):
    """What came back from one call, unread. Unknown is `None`, never zero."""

    content: str | None
    finish_reason: str = "stop"
    """Anything but `stop` makes the reply invalid: `length`, `content_filter`, `too_long`, ..."""
    probabilities: dict[str, float] | None = None
    """By verdict, as the judge was asked to word it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    latency: float | None = None
    served_model: str | None = None
    system_fingerprint: str | None = None
    sent: dict[str, JsonValue] = {}
    """The generation parameters as they were sent."""
    left_out: tuple[str, ...] = ()
    """Parameters that the model refused."""
