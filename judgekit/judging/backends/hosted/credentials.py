"""Where a remote judge's calls go, and which key goes with them."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from judgekit.judging.backends.hosted.cost import listed_provider
from judgekit.schema.errors import InputError
from judgekit.schema.judge import Judge

PLACEHOLDER_KEY = "no-key-was-given"

# Providers that send the key they are handed and no other credential, with the variables that
# each needs one of at its own address. Others may sign a request with whatever the machine holds
# (an AWS role, a Google login), which no placeholder can hold back.
KEY_VARIABLES: dict[str, tuple[str, ...]] = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "groq": ("GROQ_API_KEY",),
    "mistral": ("MISTRAL_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "xai": ("XAI_API_KEY",),
    "hosted_vllm": (),
    "litellm_proxy": (),
    "llamafile": (),
    "lm_studio": (),
    "ollama": (),
    "ollama_chat": (),
}


@dataclass(frozen=True)
class Access:
    """Holds no key, so it may travel to a cluster. Each process reads its own environment."""

    model: str
    provider: str
    endpoint: str | None
    custom: bool
    """The judge chose the endpoint, rather than the provider or the user's environment."""
    key_variable: str | None

    @property
    def where(self) -> str:
        """What messages call the judge."""
        return f"{self.model} at {self.endpoint}" if self.endpoint else self.model

    @property
    def key_variables(self) -> tuple[str, ...]:
        """The variables that the key comes from, if it is known to need one."""
        if self.key_variable:
            return (self.key_variable,)
        return () if self.custom else KEY_VARIABLES.get(self.provider, ())

    def key(self) -> str | None:
        """The key to hand to litellm. `None` lets it find the provider's own credentials."""
        if not self.key_variables:
            return PLACEHOLDER_KEY if self.custom else None
        for variable in self.key_variables:
            if key := os.environ.get(variable, "").strip():
                if not re.fullmatch(r"[ -~]+", key):
                    raise InputError(
                        f"{self.model}: the key in {variable} holds a line break or a character "
                        "that is not ASCII. Copy it again."
                    )
                return key if self.key_variable or variable.endswith("_KEY") else None
        variable = self.key_variables[0]
        fix = f"Run: export {variable}=..."
        if os.environ.get("GITHUB_ACTIONS"):
            fix = "Set it from a secret. Pull requests from forks and Dependabot get no secrets."
        raise InputError(f"{self.model} needs an API key, and {variable} is not set. {fix}")

    def key_advice(self) -> str:
        """What to do when the endpoint refuses the key."""
        if self.key_variables:
            return f"Check the key in {self.key_variables[0]}."
        if self.custom:
            usual = KEY_VARIABLES.get(self.provider, ())
            variable = next(filter(os.environ.get, usual), "VARIABLE")
            return (
                "No key was sent, since a key goes to a custom endpoint only when you name it: add "
                f"--api-key-env {variable}, or api_key_env in the judge file."
            )
        return f"Set the credentials of {self.provider}, or name a key with --api-key-env VARIABLE."


def access_of(judge: Judge) -> Access:
    """Needs no key, no network and no litellm."""
    provider, slash, _ = judge.model.partition("/")
    if not slash:
        provider = listed_provider(judge.model) or ""
    variables = [f"{provider.removesuffix('_chat').upper()}_API_BASE"]
    if provider in ("openai", "anthropic"):
        variables.append(f"{provider.upper()}_BASE_URL")
    ambient = next(filter(None, map(os.environ.get, variables)), None)
    endpoint = (judge.api_base or ambient or "").rstrip("/") or None
    return Access(judge.model, provider, endpoint, bool(judge.api_base), judge.api_key_env)


def check_access(access: Access) -> None:
    """Refuse what cannot work, or could send a credential astray."""
    if "://" in access.model:
        raise InputError("A judge's model name cannot hold an address. Give that as api_base.")
    if not access.provider:
        raise InputError(
            f'"{access.model}" is not a known model. Put its provider first: '
            f"openai/{access.model} (also for compatible servers), ollama/{access.model}, ..."
        )
    if access.provider in ("vllm", "petals"):  # litellm would load these into this process
        raise InputError(
            f"{access.model}: use hosted_vllm/MODEL for a vLLM server, or local/MODEL to run a "
            "model in this process."
        )
    if access.endpoint or access.custom:
        _check_endpoint(access)
    elif access.provider in ("hosted_vllm", "litellm_proxy", "lm_studio"):
        # Left to itself, litellm may fall back on OpenAI's address.
        raise InputError(f"{access.model} needs its server's address. Add --api-base URL.")


def _check_endpoint(access: Access) -> None:
    try:
        url = urlsplit(access.endpoint or "")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(
            f"{access.model}: the endpoint must be an address such as http://localhost:8000/v1."
        )
    if access.custom and access.provider not in KEY_VARIABLES and not access.key_variable:
        raise InputError(
            f"{access.model}: {access.provider} might send this machine's own credentials to "
            f"{access.endpoint}. To allow it, name the key with --api-key-env VARIABLE. For a "
            "server that speaks OpenAI's protocol, use openai/MODEL."
        )
