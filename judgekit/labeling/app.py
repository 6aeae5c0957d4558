"""The labelling page's routes. They serve that page alone, and may change in any release."""

import re
import secrets
from dataclasses import asdict
from typing import Any

from flask import Flask, Response, abort, request
from pydantic import Field, ValidationError
from werkzeug.exceptions import HTTPException

from judgekit.labeling.keys import describe_rubric
from judgekit.schema.base import Settings
from judgekit.schema.errors import JudgekitError, invalid_fields
from judgekit.workflows.labels.session import LabellingSession, Rater, View

MOST_BYTES = 64_000
# Any port, so that the page also works through an SSH tunnel.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Asked(Settings):
    rater: str
    view: View
    at: int | None = None
    criterion: str = ""
    label: str = ""
    note: str = Field(default="", max_length=5000)


def create_app(session: LabellingSession, token: str, rater: str | None = None) -> Flask:
    """Every route lies under `/<token>/`. `rater` spares the first visitor typing a name."""
    app = Flask(__name__, static_url_path=f"/{token}")
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.before_request(lambda: _admit(token))
    app.after_request(_seal)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(JudgekitError, lambda error: ({"error": str(error)}, 400))
    rubric = describe_rubric(session.rubric) | {"rater": rater and Rater(rater).name}

    @app.get(f"/{token}/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.post(f"/{token}/rubric")
    def describe() -> dict[str, Any]:
        return rubric

    @app.post(f"/{token}/<any(card, label, note, undo):action>")
    def act(action: str) -> dict[str, Any]:
        try:
            asked = _Asked.model_validate_json(request.get_data())
        except ValidationError as error:
            raise invalid_fields("The request", error) from error
        rater, at = Rater(asked.rater, asked.view), asked.at
        if action == "label":
            at = session.label(rater, at, asked.criterion, asked.label, asked.note)
        elif action == "note":
            session.note(rater, at, asked.note)
        elif action == "undo":
            at = session.undo(rater)
        return asdict(session.item_view(rater, at))

    return app


def _admit(token: str) -> None:
    """The host check stops DNS rebinding, the origin other sites, and the token other users."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    offered = request.path.removeprefix("/").partition("/")[0]
    if not (
        _LOOPBACK.fullmatch(host)
        and (origin == f"http://{host}" or (origin is None and request.method != "POST"))
        and secrets.compare_digest(offered.encode(), token.encode())
    ):
        abort(403, "Open the address that `judgekit labels serve` printed. It is new each time.")


def _seal(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
