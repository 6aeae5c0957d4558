"""The labelling page's server. Its routes serve that page alone, and may change in any release."""

import logging
import re
import secrets
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import waitress
from flask import Flask, Response, abort, request
from pydantic import Field, ValidationError
from werkzeug.exceptions import HTTPException

from judgekit.jobs.labels.session import ConfirmationError, LabellingSession, Rater, View
from judgekit.labeling.keys import describe_rubric
from judgekit.labeling.markup import describe_text
from judgekit.schema.base import Settings
from judgekit.schema.errors import InputError, JudgekitError, invalid_fields
from judgekit.schema.rubric import Example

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
    confirmed: bool = False
    note: str = Field(default="", max_length=5000)


def create_app(session: LabellingSession, token: str, rater: str | None = None) -> Flask:
    """Every route lies under `/<token>/`. `rater` spares the first visitor typing a name."""
    app = Flask(__name__, static_url_path=f"/{token}")
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.before_request(lambda: _admit(token))
    app.after_request(_seal)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(JudgekitError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(ConfirmationError, lambda error: ({"confirm": str(error)}, 200))
    rubric = describe_rubric(session.rubric) | {
        "rater": rater and Rater(rater).name,
        "examples": [_example(session, each) for each in session.rubric.examples],
    }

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
        rater, at = Rater(session.known_as(asked.rater), asked.view), asked.at
        undone = ""
        if action == "label":
            at = session.label(rater, at, asked.criterion, asked.label, asked.note, asked.confirmed)
        elif action == "note":
            session.note(rater, at, asked.note)
        elif action == "undo":
            at, undone = session.undo(rater)
        view = session.item_view(rater, at)
        texts = [describe_text(text, session.items.media) for text in view.texts]
        return asdict(view) | {"texts": texts, "undone_note": undone}

    return app


def _example(session: LabellingSession, example: Example) -> dict[str, Any]:
    return {
        "criterion": example.criterion or session.rubric.criteria[0].name,
        "label": example.label,
        "reasoning": example.reasoning,
        "texts": [asdict(text) for text in session.items.show_example(example)],
    }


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


def serve_page(
    session: LabellingSession, rater: str | None, port: int, ready: Callable[[str], None]
) -> None:
    """Serve until interrupted. `ready` gets the address, which holds this server's token."""
    token = secrets.token_urlsafe(24)
    app = create_app(session, token, rater)
    # One thread, since the session takes one request at a time; waiting in line is then no news.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = waitress.create_server(
            app, host="127.0.0.1", port=port, threads=1, max_request_body_size=MOST_BYTES
        )
    except OSError as error:
        raise InputError(
            f"--port {port}: cannot listen there ({error.strerror}). Leave it out for a free one."
        ) from error
    try:
        ready(f"http://127.0.0.1:{server.effective_port}/{token}/")
        server.run()
    finally:
        server.close()
