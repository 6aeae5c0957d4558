"""Traces where they are kept: `mlflow:EXPERIMENT` and `phoenix:PROJECT`.

The address and the login are always those of the platform's own client. No option, stored run or
certificate can name them.
"""

from judgekit.data.importers.export import Export
from judgekit.data.platforms.mlflow import MlflowExperiment
from judgekit.data.platforms.phoenix import PhoenixProject
from judgekit.data.platforms.protocol import Platform, Window
from judgekit.schema.errors import InputError, NoItemsError


def open_platform(name: str) -> Platform:
    prefix, _, own = name.partition(":")
    if not own.strip():
        what = "experiment" if prefix == "mlflow" else "project"
        raise InputError(f'"{name}" names no {what}. Add its name, as in {prefix}:support.')
    if "://" in own or own.startswith("//"):  # not repeated, as it may hold a password
        raise InputError(
            f"{prefix}: takes a name, as in {prefix}:support. The address goes in "
            f"{'MLFLOW_TRACKING_URI' if prefix == 'mlflow' else 'PHOENIX_ENDPOINT'}."
        )
    return MlflowExperiment(own) if prefix == "mlflow" else PhoenixProject(own)


def read_traces(name: str, window: Window) -> Export:
    export = open_platform(name).read(window)
    if export is None and window.flags:
        raise NoItemsError(f"{name} has no traces {window}. Check {window.flags}.")
    if export is None:
        raise NoItemsError(f"{name} has no traces. Check that your application logs them there.")
    return export
