"""Running the labelling page under waitress, on loopback."""

import logging
import secrets
from collections.abc import Callable

import waitress

from judgekit.jobs.labels.session import LabellingSession
from judgekit.labeling.app import MOST_BYTES, create_app
from judgekit.schema.errors import InputError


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
