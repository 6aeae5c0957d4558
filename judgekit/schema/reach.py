"""The way to a judge. It is shown and stored, so it may hold no secret."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def _holds_no_secret(endpoint: str) -> str:
    has_login = "@" in (urlsplit(endpoint).netloc or endpoint)
    if has_login or re.search(r"[?#](?!api-version=[\w.-]+$)", endpoint):
        raise ValueError(
            "the endpoint is shown and stored, so it cannot hold a password, a key or any other "
            "query. Put the key in a variable, and name that with --api-key-env."
        )
    return endpoint


def _names_a_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("this takes the name of a variable, such as MY_API_KEY, and not the key.")
    return name


Endpoint = Annotated[str, AfterValidator(_holds_no_secret)]
KeyVariable = Annotated[str, AfterValidator(_names_a_variable)]
