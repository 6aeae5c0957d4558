"""The copy that `labels split --out` writes has the dataset's images."""

import shutil
from base64 import b64encode
from pathlib import Path

import pandas as pd

from judgekit.data.dataset import load_dataset
from judgekit.schema.dataset import Sources
from tests.support.project import write_sums


def test_the_copy_has_the_same_texts_and_images_once_the_original_is_gone(cli):
    folder = write_sums(count=20)
    (folder / "pictures").mkdir()
    images = [b"\x89PNG picture %d" % number for number in range(20)]
    for number, image in enumerate(images):
        (folder / f"pictures/{number}.png").write_bytes(image)
    paths = [f"pictures/{number}.png" for number in range(20)]
    inline = [f"data:image/png;base64,{b64encode(image).decode()}" for image in images]
    items = pd.read_csv(folder / "items.csv").assign(input=paths[:10] + inline[10:], photo=paths)
    items.to_csv(folder / "items.csv", index=False)
    texts = load_dataset(Sources(folder)).items["input"].tolist()

    assert cli("labels", "split", folder, "--out", "copy").code == 0
    shutil.rmtree(folder)
    copy = load_dataset(Sources("copy"))
    assert copy.items["input"].tolist() == texts
    assert [copy.media[marker].read() for marker in texts] == images
    assert [Path("copy", path).read_bytes() for path in copy.items["photo"]] == images
