"""The versions of the packages behind a run."""

from collections.abc import Iterable
from functools import cache
from importlib import metadata

PACKAGE = "judgekit-calibration"


def installed_versions(packages: Iterable[str]) -> dict[str, str]:
    return {package: _version(package) for package in packages}


@cache  # an upgrade on disk does not change what this process has imported
def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
