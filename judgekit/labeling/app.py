"""The labelling page's server. Its routes serve that page alone, and may change in any release."""

import logging
import os
import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import waitress
from flask import Flask, Response, abort, g, request
from pydantic import Field, ValidationError
from waitress import wasyncore
from werkzeug.exceptions import HTTPException

from judgekit.jobs.labels.page.loop import LabellingLoop
from judgekit.jobs.labels.page.raters import Browsers, ConfirmationError, Rater, View
from judgekit.jobs.labels.page.session import LabellingSession
from judgekit.jobs.labels.page.tagging import rename_tag
from judgekit.labeling.keys import describe_rubric
from judgekit.labeling.markup import describe_text
from judgekit.schema.base import Settings, updated
from judgekit.schema.errors import InputError, JudgekitError, invalid_fields
from judgekit.schema.rubric import Example
from judgekit.store.page_address import keep_address, last_address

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
    browser: str = Field(min_length=1, max_length=100)
    rater: str = ""
    view: View = "label"
    at: int | None = None
    key: str = ""
    criterion: str = ""
    label: str = ""
    stay: bool | None = None
    note: str | None = Field(default=None, max_length=5000)
    tags: list[str] | None = Field(default=None, max_length=50)
    tag: str = ""
    to: str = ""
    confirmed: bool = False


def create_app(
    session: LabellingSession, token: str, rater: str | None = None, team_token: str | None = None
) -> Flask:
    """Every route lies under a token. `rater` spares the lead typing a name."""
    app = Flask(__name__, static_url_path="/<token>")
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES
    app.url_value_preprocessor(lambda _, values: values and values.pop("token"))
    app.before_request(lambda: _admit(token, team_token))
    app.after_request(_seal)
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    app.register_error_handler(JudgekitError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(ConfirmationError, lambda error: ({"confirm": str(error)}, 200))
    browsers = Browsers(rater)
    first, *others = session.rubric.criteria
    is_loop = isinstance(session, LabellingLoop)
    has_no_rubric = session.book.dataset.rubric_inferred
    rubric = describe_rubric(session.rubric) | {
        "examples": [_example(session, each) for each in session.rubric.examples],
        "loop": is_loop,
        "explain_failures": has_no_rubric and first.kind == "binary" and not (others or is_loop),
    }

    @app.get("/<token>/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.post("/<token>/rubric")
    def describe() -> dict[str, Any]:
        name = browsers.name_for(_read().browser) if g.is_lead else None
        return rubric | {"lead": g.is_lead, "rater": name}

    @app.post("/<token>/<any(card, label, note, skip, undo, rename, status, leave):action>")
    def act(action: str) -> dict[str, Any]:
        asked = _read()
        if asked.view == "adjudicate" and not g.is_lead:
            abort(403, "Adjudicate opens only at the lead's address.")
        with session.lock:
            session.refresh()
            rater = Rater(session.known_as(asked.rater), asked.view, g.is_lead)
            browsers.admit(asked.browser, rater.name, asked.confirmed)
            return _answer(session, rater, action, asked)

    return app


def _read() -> _Asked:
    try:
        return _Asked.model_validate_json(request.get_data())
    except ValidationError as error:
        raise invalid_fields("The request", error) from error


def _answer(session: LabellingSession, rater: Rater, action: str, asked: _Asked) -> dict[str, Any]:
    if action == "leave":
        session.team.leave(rater.key)
        return {}
    session.team.hear(rater.key)
    at = session.place_for(rater, _apply(session, rater, action, asked))
    progress = asdict(session.progress(rater, at))
    if action == "status":
        return progress
    view = session.item_view(rater, at)
    texts = [describe_text(text, session.items.media) for text in view.texts]
    return asdict(view) | progress | {"texts": texts}


def _apply(session: LabellingSession, rater: Rater, action: str, asked: _Asked) -> int | None:
    """Do what was asked. Returns the place to show then; `None` for the rater's next."""
    if action == "undo":
        return session.undo(rater)
    if action == "rename":
        rename_tag(session.book, rater, asked.tag, asked.to, asked.confirmed)
    if action not in ("label", "note", "skip"):
        return asked.at
    at, remarks = session.seen(rater, asked.at, asked.key), session.remarks(asked.note, asked.tags)
    if action == "label":
        return session.label(
            rater,
            at,
            asked.criterion,
            asked.label,
            remarks,
            confirmed=asked.confirmed,
            stay=asked.stay,
        )
    session.queue[at].annotate(rater, remarks)
    return session.skip(rater, at) if action == "skip" else at


def _example(session: LabellingSession, example: Example) -> dict[str, Any]:
    return {
        "criterion": example.criterion or session.rubric.criteria[0].name,
        "label": example.label,
        "reasoning": example.reasoning,
        "texts": [asdict(text) for text in session.items.show_example(example)],
    }


def _admit(lead: str, team: str | None) -> None:
    """The host check stops DNS rebinding, the origin other sites, and the token other users."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    offered = request.path.removeprefix("/").partition("/")[0].encode()
    g.is_lead = secrets.compare_digest(offered, lead.encode())
    if not (
        _LOOPBACK.fullmatch(host)
        and (origin == f"http://{host}" or (origin is None and request.method != "POST"))
        and (g.is_lead or (team and secrets.compare_digest(offered, team.encode())))
    ):
        abort(403, "Open the address that `judgekit labels serve` printed.")


def _seal(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


@contextmanager
def serving(session: LabellingSession, rater: str | None, port: int) -> Iterator[tuple[str, str]]:
    """Serve the page from another thread. Yields the lead's address and the team's."""
    address = last_address(session.folder)
    app = create_app(session, address.lead, rater, address.team)
    listener = _listen(port, address.port)
    address = updated(address, port=listener.getsockname()[1])
    # One worker, since the session takes one request at a time; waiting in line is then no news.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server = waitress.create_server(
        app, channels, sockets=[listener], threads=1, max_request_body_size=MOST_BYTES
    )
    stop = threading.Event()

    def listen() -> None:
        while not stop.is_set():
            wasyncore.loop(timeout=0.2, map=channels, count=1)

    thread = threading.Thread(target=listen, daemon=True)
    thread.start()
    try:
        keep_address(session.folder, address)
        root = f"http://127.0.0.1:{address.port}"
        yield f"{root}/{address.lead}/", f"{root}/{address.team}/"
    finally:
        server.task_dispatcher.shutdown()  # after the request in hand is answered
        stop.set()
        thread.join()
        wasyncore.close_all(channels)
        session.book.compact()


def _listen(asked: int, last: int) -> socket.socket:
    """On the port asked for; else on the last one if it is free, or any."""
    try:
        return socket.create_server(("127.0.0.1", asked or last))
    except OSError as error:
        if last and not asked:
            return _listen(0, 0)
        raise InputError(
            f"--port {asked}: cannot listen there ({os.strerror(error.errno or 0)}). "
            "Leave it out for a free one."
        ) from error
