"""A loopback server that imitates OpenAI's, Anthropic's and Ollama's chat protocols.

    with Endpoint(lambda seen: verdict("pass" if "Paris" in seen.text else "fail")) as endpoint:
        cli("validate", folder, "--judge", "openai/judge", "--api-base", endpoint.url)
    assert len(endpoint.requests) == 10

A script is a function of the request, a list that is played in turn (its last entry repeats), or
one entry. An entry is the reply's text, an `Answer`, an `Error`, a `Raw`, `DROP` or `HANG`. Each
request has its own thread, so a script may sleep or wait. `url` serves `openai/`, `hosted_vllm/`,
`anthropic/` and `ollama/` models alike.
"""

import json
import socket
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


@dataclass(frozen=True)
class Seen:
    """A request as it arrived."""

    number: int
    path: str
    headers: dict[str, str]
    body: dict[str, Any]
    time: float
    in_flight: int
    """Requests being served on its arrival, itself included."""

    @property
    def text(self) -> str:
        """All of the prompt."""
        parts = [self.body.get("system", ""), *(m["content"] for m in self.body["messages"])]
        blocks = [[{"text": part}] if isinstance(part, str) else part for part in parts if part]
        return "\n".join(block["text"] for part in blocks for block in part)

    @property
    def key(self) -> str:
        names = ("x-api-key", "api-key", "authorization")
        return next(filter(None, map(self.headers.get, names)), "").removeprefix("Bearer ")


@dataclass(frozen=True)
class Answer:
    content: str | None
    finish_reason: str = "stop"
    tokens: tuple[int, int] | None = (100, 20)
    model: str | None = None
    fingerprint: str | None = None
    logprobs: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Error:
    status: int
    message: str = "Something went wrong."
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    body: str
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    seconds_a_byte: float = 0.0


@dataclass(frozen=True)
class Silence:
    """No reply: the connection is closed after this long, or when the server stops."""

    seconds: float


DROP = Silence(0)
HANG = Silence(600)
HTML = Raw("<html><body>Please sign in</body></html>", headers={"Content-Type": "text/html"})
EMPTY_CHOICES = Raw('{"id": "1", "object": "chat.completion", "model": "m", "choices": []}')
TRICKLE = Raw(" " * 10_000, seconds_a_byte=0.05)

Entry = str | Answer | Error | Raw | Silence
Script = Entry | list[Entry] | Callable[[Seen], Entry]


def verdict(label: object, reasoning: str = "Because.") -> str:
    """A reply in the form that remote judges are asked for."""
    return json.dumps({"reasoning": reasoning, "verdict": label})


PASS = verdict("pass")


def dead_url() -> str:
    """The address of a loopback port that was bound and closed again."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


class Endpoint(ThreadingHTTPServer):
    """`script` may be replaced at any time. `requests` holds the chat requests."""

    request_queue_size = 256

    def __init__(self, script: Script = PASS, record: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.record = record
        self.requests: list[Seen] = []
        self.other_paths: list[str] = []
        self.in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # clients are killed on purpose
            super().handle_error(request, client_address)

    def serve(
        self, method: str, path: str, headers: dict[str, str], content: bytes
    ) -> Raw | Silence:
        return self.play(path, headers, json.loads(content or "{}"))

    def play(self, path: str, headers: dict[str, str], body: dict[str, Any]) -> Raw | Silence:
        if not body.keys() & {"messages", "contents"}:
            self.other_paths.append(path)
            return Raw('{"error": "no such route"}', 404)
        with self.lock:
            self.in_flight += 1
            seen = Seen(len(self.requests), path, headers, body, time.monotonic(), self.in_flight)
            if self.record:
                self.requests.append(seen)
        try:
            script = self.script
            if isinstance(script, list):
                return _word(script[min(seen.number, len(script) - 1)], seen)
            return _word(script(seen) if callable(script) else script, seen)
        finally:
            with self.lock:
                self.in_flight -= 1


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Endpoint

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        reply: Raw | Silence = DROP
        if len(content) == length and not self.server.closing.is_set():
            headers = {name.lower(): value for name, value in self.headers.items()}
            reply = self.server.serve(self.command, self.path, headers, content)
        if isinstance(reply, Silence):
            self.server.closing.wait(reply.seconds)
            self.close_connection = True
        else:
            self._send(reply)

    def do_GET(self) -> None:
        self.do_POST()

    def _send(self, reply: Raw) -> None:
        content = reply.body.encode()
        self.send_response(reply.status)
        usual = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in {**usual, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        while reply.seconds_a_byte and content:
            self.wfile.write(content[:1])
            content = content[1:]
            if self.server.closing.wait(reply.seconds_a_byte):
                break
        self.wfile.write(content)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def _word(entry: Entry, seen: Seen) -> Raw | Silence:
    """Put an entry in the protocol that the request's path asks for."""
    if isinstance(entry, Raw | Silence):
        return entry
    if isinstance(entry, str):
        entry = Answer(entry)
    protocol = {"messages": _anthropic, "chat": _ollama}.get(seen.path.rsplit("/")[-1], _openai)
    body = json.dumps(protocol(entry, seen))
    return Raw(body, entry.status, entry.headers) if isinstance(entry, Error) else Raw(body)


def _openai(entry: Answer | Error, seen: Seen) -> dict[str, Any]:
    if isinstance(entry, Error):
        return {"error": {"message": entry.message, "type": "error", "code": entry.code}}
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": entry.content},
        "finish_reason": entry.finish_reason,
        "logprobs": entry.logprobs and {"content": entry.logprobs},
    }
    names = ("prompt_tokens", "completion_tokens", "total_tokens")
    tokens = entry.tokens
    return {
        "id": f"chatcmpl-{seen.number}",
        "object": "chat.completion",
        "created": 1,
        "model": entry.model or seen.body.get("model"),
        "system_fingerprint": entry.fingerprint,
        "choices": [choice],
        "usage": tokens and dict(zip(names, (*tokens, sum(tokens)), strict=True)),
    }


def _anthropic(entry: Answer | Error, seen: Seen) -> dict[str, Any]:
    if isinstance(entry, Error):
        return {"type": "error", "error": {"type": entry.code or "error", "message": entry.message}}
    block: dict[str, Any] = {"type": "text", "text": entry.content or ""}
    reasons = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    if tools := seen.body.get("tools"):  # how a schema reaches models without a schema mode
        with suppress(ValueError):
            arguments = json.loads(block["text"])
            block = {"type": "tool_use", "id": "1", "name": tools[0]["name"], "input": arguments}
            reasons["stop"] = "tool_use"
    return {
        "id": f"msg_{seen.number}",
        "type": "message",
        "role": "assistant",
        "model": entry.model or seen.body["model"],
        "content": [block],
        "stop_reason": reasons.get(entry.finish_reason, entry.finish_reason),
        "usage": dict(zip(("input_tokens", "output_tokens"), entry.tokens or (0, 0), strict=True)),
    }


def _ollama(entry: Answer | Error, seen: Seen) -> dict[str, Any]:
    if isinstance(entry, Error):
        return {"error": entry.message}
    return {
        "model": entry.model or seen.body["model"],
        "message": {"role": "assistant", "content": entry.content or ""},
        "done": True,
        "done_reason": entry.finish_reason,
        **dict(zip(("prompt_eval_count", "eval_count"), entry.tokens or (0, 0), strict=True)),
    }
