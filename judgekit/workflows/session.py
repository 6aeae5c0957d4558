"""Getting verdicts from a judge, whether it is called live or read from a file."""

from contextlib import ExitStack, closing
from functools import cached_property
from typing import Self

import pandas as pd

from judgekit.judging.backends.budget import Budget
from judgekit.judging.backends.dispatcher import Dispatcher
from judgekit.judging.backends.protocol import Cache
from judgekit.judging.judges.prompted import Judged, check_items, judge_items, preview
from judgekit.judging.judges.recorded import read_recorded
from judgekit.schema.calling import CallOptions, Delivery, Observer, Preview
from judgekit.schema.dataset import Dataset
from judgekit.schema.errors import InputError, did_you_mean, name_some
from judgekit.store.cache import ReplyCache
from judgekit.store.files import cache_path
from judgekit.workflows.judges import Candidate, recorded_judges


class Session:
    """Holds what the calls of one command share: the cache, the budget, the connections."""

    def __init__(self, options: CallOptions, observer: Observer) -> None:
        self.options = options
        self.observer = observer
        self._budget = Budget(options.max_cost)
        self._dispatchers: dict[tuple[str, int], Dispatcher] = {}
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._open.close()

    @cached_property
    def cache(self) -> ReplyCache:
        return self._open.enter_context(closing(ReplyCache(cache_path())))

    def check(
        self, candidate: Candidate, dataset: Dataset, items: pd.DataFrame, dry_run: bool = False
    ) -> None:
        """Raise whatever can be known to be wrong before a call is paid for."""
        model = candidate.instrument.judge.model
        if not candidate.is_recorded:
            check_items(candidate.instrument, items)
            if not dry_run:
                self._dispatcher(candidate).check()
        elif model not in (known := recorded_judges(dataset.verdicts)):
            found = f"It has {name_some(known, 12)}." if known else "Give them with --verdicts."
            raise InputError(
                f"{dataset.name} has no verdicts of {model}. {found}{did_you_mean(model, known)}"
            )

    def collect(
        self, candidate: Candidate, dataset: Dataset, items: pd.DataFrame, scope: str | None = None
    ) -> Judged:
        """The judge's calls on `items`, which are some rows of the dataset's.

        Replies are shared only within one `scope`; see `ReplyCache.fresh_scope`.
        """
        instrument = candidate.instrument
        if candidate.is_recorded:
            name = instrument.judge.model.removeprefix("recorded/")
            calls = dataset.verdicts[dataset.verdicts["judge"] == name]
            if len(items) < len(dataset.items) or not items["id"].equals(dataset.items["id"]):
                calls = calls[calls["id"].isin(items["id"])]
            judged = Judged(read_recorded(calls, instrument.rubric, items), Delivery(), None)
        else:
            judged = judge_items(
                instrument,
                items,
                self._dispatcher(candidate),
                self._replies(candidate, scope),
                self.observer,
                self.options.seed,
            )
        return Judged(judged.calls.assign(judge=candidate.title), judged.delivery, judged.stopped)

    def preview(
        self, candidate: Candidate, items: pd.DataFrame, scope: str | None = None
    ) -> Preview:
        """What `collect` would send to a judge that is not recorded."""
        shown = preview(
            candidate.instrument,
            items,
            self._dispatcher(candidate),
            self._replies(candidate, scope),
            self.options.seed,
        )
        return shown.model_copy(update={"judge": candidate.title})

    def _replies(self, candidate: Candidate, scope: str | None) -> Cache:
        since = candidate.replies_since
        epoch = f"since {since.isoformat()} " if since else ""
        return self.cache.scoped(epoch + (scope or ""))

    def _dispatcher(self, candidate: Candidate) -> Dispatcher:
        judge = candidate.instrument.judge
        key = (judge.model_dump_json(), id(candidate.function))
        if key not in self._dispatchers:
            dispatcher = Dispatcher(
                judge, self.options, self._budget, candidate.function, self.observer
            )
            self._dispatchers[key] = self._open.enter_context(closing(dispatcher))
        return self._dispatchers[key]


def why_incomplete(title: str, judged: Judged) -> str | None:
    """What to tell the user where live calls are still missing."""
    failed = judged.calls[judged.calls["status"] == "error"]
    if judged.stopped is None and failed.empty:
        return None
    cause = judged.stopped or failed["reason"].mode().iloc[0]
    return (
        f"{title}: {len(failed):,} of {len(judged.calls):,} calls have no reply "
        f"({cause.rstrip('.')}). The same command resumes the run."
    )
