"""Keeping the record of a run, from its start to its result."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from judgekit.commands import record
from judgekit.data.window import read_until
from judgekit.judging.judges.protocol import Judged
from judgekit.judging.judges.registry import runner_for
from judgekit.options import Options
from judgekit.schema.base import now, updated
from judgekit.schema.calling import Delivery
from judgekit.schema.dataset import Dataset
from judgekit.schema.judge import Instrument
from judgekit.schema.results import Result
from judgekit.schema.runs import Manifest, ManifestJudge
from judgekit.store.runs import Run
from judgekit.store.versions import PACKAGE, installed_versions


@dataclass(frozen=True)
class RunWriter:
    run: Run
    manifest: Manifest

    @classmethod
    def start(
        cls,
        options: Options,
        dataset: Dataset,
        instruments: Sequence[Instrument],
        certificates: Sequence[Path] = (),
    ) -> Self:
        """Call this before the first judge call, so that an interrupted run is kept too."""
        run, paths = Run.new(), [str(path.resolve()) for path in certificates]
        manifest = Manifest(
            run=run.id,
            command=options.command,
            started=now(),
            dataset=dataset.name,
            files=dataset.files,
            until=read_until(dataset),
            numbered=dataset.numbered,
            judges=_described(instruments),
            rubric_file=str(dataset.rubric_path) if dataset.rubric_path else None,
            certificate=next(iter(paths), None),
            other_certificates=tuple(paths[1:]),
            options=record(options),
            versions=_versions(instruments),
        )
        run.write_manifest(manifest)
        return cls(run, manifest)

    def of(self, instruments: Sequence[Instrument]) -> Self:
        """The same run, whose result is about judges other than those that it started with."""
        return replace(self, manifest=updated(self.manifest, judges=_described(instruments)))

    def keep_members(self, judged: Sequence[Judged]) -> None:
        """The calls behind the verdicts of judges made of judges."""
        if made := [each.member_calls for each in judged if each.member_calls is not None]:
            self.run.write_rows("members", made)

    def finish(
        self, result: Result, calls: Sequence[pd.DataFrame], deliveries: Sequence[Delivery]
    ) -> None:
        """`deliveries` has one entry for each instrument, or none where nothing was judged."""
        self.run.write_rows("verdicts", calls)
        self.run.write_result(result)
        judges = tuple(
            updated(judge, delivery=delivery)
            for judge, delivery in zip(self.manifest.judges, deliveries, strict=False)
        )
        finished = {"finished": now(), "judges": judges or self.manifest.judges}
        self.run.write_manifest(updated(self.manifest, **finished, rows=self.run.count_rows()))


def _described(instruments: Sequence[Instrument]) -> tuple[ManifestJudge, ...]:
    return tuple(ManifestJudge(instrument=one, fingerprint=one.fingerprint) for one in instruments)


def _versions(instruments: Sequence[Instrument]) -> dict[str, str]:
    packages = [PACKAGE, "numpy", "pandas"]
    for instrument in instruments:
        packages += runner_for(instrument).traits.packages
    return {"python": platform.python_version()} | installed_versions(packages)
