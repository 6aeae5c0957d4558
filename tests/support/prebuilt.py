"""Files that several tests start from, such as a certificate and its run, are made only once."""

import os
import shutil
from contextlib import chdir
from functools import cache, wraps
from tempfile import TemporaryDirectory
from unittest.mock import patch


def prebuilt(build):
    """Each call copies what `build` wrote, its home too, into the test's own folder.

    The arguments must be hashable, and what it returns must not name the folder.
    """

    @cache
    def built(*arguments, **keywords):
        folder = TemporaryDirectory()
        with chdir(folder.name), patch.dict(os.environ, JUDGEKIT_HOME=".judgekit"):
            return folder, build(*arguments, **keywords)

    @wraps(build)
    def copied(*arguments, **keywords):
        folder, returned = built(*arguments, **keywords)
        shutil.copytree(folder.name, ".", dirs_exist_ok=True)
        return returned

    return copied
