"""Real Inspect runs that reach nothing but the tests' own servers."""

import socket

import pytest


@pytest.fixture
def inspect_ai(monkeypatch, tmp_path):
    connect, look_up = socket.socket.connect, socket.getaddrinfo

    def own(host):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"Inspect reached for {host}"
        return host

    for name in ("INSPECT_LOG_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setattr(socket.socket, "connect", lambda it, to: own(to[0]) and connect(it, to))
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: look_up(own(host), *a, **k))
    return pytest.importorskip("inspect_ai")


def run_task(task, answer):
    """With the mock model. Given a usage, it does not fetch a tokenizer to count with."""
    import inspect_ai
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def reply(messages, *_):
        output = ModelOutput.from_content("mockllm", answer(messages[-1].text))
        return output.model_copy(update={"usage": ModelUsage()})

    model = get_model("mockllm/model", custom_outputs=reply, memoize=False)
    (log,) = inspect_ai.eval(task, model=model, display="none", ctl_server=False)
    return log
