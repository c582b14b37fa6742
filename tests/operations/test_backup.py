import io
import tarfile

import pytest

from demur.errors import InputError
from demur.operations.backup import restore
from demur.store.database import Database


def test_a_restore_writes_nothing_outside_its_scratch_folder(db, tmp_path):
    with tarfile.open(tmp_path / "strange.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
        for name in ("../stray", str(tmp_path / "stray"), "link/stray"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    empty = Database(db.sibling("empty"), db.settings.model_copy(update={"home": tmp_path}))

    with pytest.raises(InputError, match="not a complete backup"):
        restore(empty, tmp_path / "strange.tar")
    assert list(tmp_path.rglob("stray")) == []
    assert (tmp_path / "mlflow").stat().st_mode & 0o077 == 0
