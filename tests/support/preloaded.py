"""What the server of `forking.py` imports, once for all the processes that it forks."""

import judgekit.jobs.validate.run  # noqa: F401
from judgekit.judging.backends.hosted.client import import_litellm

import_litellm()
