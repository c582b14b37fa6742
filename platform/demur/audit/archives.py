"""Signing an evidence archive, and checking one with a public key alone.

The signature covers `SHA256SUMS`, which covers every other file. One of those, the manifest, gives
each file's size, so a check never unpacks more than Demur packed.
"""

import io
import stat
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from demur.audit.keys import PublicKeys, has_signed, key_id
from demur.errors import InputError
from demur.store.views import View

_SUMS, _SIGNATURE, _MANIFEST = "SHA256SUMS", "SHA256SUMS.sig", "manifest.json"
_LARGEST_LIST = 2_000_000
_BLOCK = 2**20
# What zipfile raises for damaged, encrypted or unsupported content.
_UNREADABLE = (BadZipFile, EOFError, OSError, OverflowError, RuntimeError, ValueError, zlib.error)


class Manifest(View):
    run_id: int
    exported_at: datetime
    key_id: str
    sizes: dict[str, int]


class ArchiveCheck(View):
    intact: bool
    findings: list[str]
    key_id: str | None = None
    run_id: int | None = None
    exported_at: datetime | None = None


def folder_of(run_id: int) -> str:
    return f"run-{run_id}-evidence"


class ArchiveWriter:
    def __init__(self, archive: ZipFile, run_id: int, exported_at: datetime) -> None:
        self._archive, self._run_id, self._exported_at = archive, run_id, exported_at
        self._sums: dict[str, str] = {}
        self._sizes: dict[str, int] = {}

    def add(self, path: str, content: Iterable[bytes]) -> str:
        """Pack a file, and return its SHA-256."""
        entry = ZipInfo(f"{folder_of(self._run_id)}/{path}", self._exported_at.timetuple()[:6])
        entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o644 << 16
        digest = sha256()
        with self._archive.open(entry, "w", force_zip64=True) as member:
            for part in content:
                member.write(part)
                digest.update(part)
        self._sums[path], self._sizes[path] = digest.hexdigest(), entry.file_size
        return self._sums[path]

    def sign(self, key: Ed25519PrivateKey) -> None:
        """Add the manifest, the checksums and their signature, after all other files."""
        manifest = Manifest(
            run_id=self._run_id,
            exported_at=self._exported_at,
            key_id=key_id(key.public_key()),
            sizes=self._sizes,
        )
        self.add(_MANIFEST, [manifest.model_dump_json(indent=2).encode()])
        sums = "".join(f"{digest}  {path}\n" for path, digest in self._sums.items()).encode()
        self.add(_SUMS, [sums])
        self.add(_SIGNATURE, [key.sign(sums)])


class _SmallReads(io.BufferedReader):
    """zipfile reads the list of files in one go, and would take minutes over millions of them."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _LARGEST_LIST:
            raise BadZipFile
        return super().read(size)


def check_archive(path: Path, keys: PublicKeys) -> ArchiveCheck:
    """Only `keys` are trusted, whatever the archive holds. Nothing is written to disk."""
    with _SmallReads(io.FileIO(path)) as file:
        try:
            archive = ZipFile(file)
        except _UNREADABLE:
            raise InputError(f"{path} is not a zip file, is damaged, or lists too much.") from None
        lists = [name for name in archive.namelist() if name.partition("/")[2] == _SUMS]
        if len(lists) != 1:
            return _failed(f"The archive holds {len(lists)} files named {_SUMS}, and needs one.")
        return _check(archive, lists[0].partition("/")[0], keys)


def _check(archive: ZipFile, folder: str, keys: PublicKeys) -> ArchiveCheck:
    if f"{folder}/{_SIGNATURE}" not in archive.namelist():
        return _failed(f"The archive is not signed: it has no {_SIGNATURE}.")
    sums, signature, listing = (
        _small_file(archive, f"{folder}/{name}") for name in (_SUMS, _SIGNATURE, _MANIFEST)
    )
    signer = next((name for name, key in keys.items() if has_signed(key, signature, sums)), None)
    if signer is None:
        return _failed(
            f"None of the given keys signed {_SUMS}. It was changed, or another key signed it."
        )
    digests = {line[66:]: line[:64] for line in sums.decode(errors="replace").splitlines()}
    if sha256(listing).hexdigest() != digests.get(_MANIFEST):
        return _failed(f"{_MANIFEST!r} was changed or removed.")

    manifest = Manifest.model_validate_json(listing)
    expected = {name: (size, digests[name]) for name, size in manifest.sizes.items()}
    for name, content in ((_SUMS, sums), (_SIGNATURE, signature), (_MANIFEST, listing)):
        expected[name] = len(content), sha256(content).hexdigest()
    findings = list(_differences(archive, {f"{folder}/{n}": file for n, file in expected.items()}))
    if folder != folder_of(manifest.run_id):
        findings.append(f"The folder {folder!r} was renamed: it is about run {manifest.run_id}.")
    return ArchiveCheck(
        intact=not findings,
        findings=findings,
        key_id=signer,
        run_id=manifest.run_id,
        exported_at=manifest.exported_at,
    )


def _differences(archive: ZipFile, expected: dict[str, tuple[int, str]]) -> Iterator[str]:
    counts = Counter(archive.namelist())
    # Packing the files again may give their folders entries of their own.
    folders = {f"{parent}/" for name in expected for parent in PurePosixPath(name).parents[:-1]}
    if min(entry.header_offset for entry in archive.infolist()):
        yield "Something was added before the archive's first file."
    for name, count in counts.items():
        entry = archive.getinfo(name)
        if count > 1:
            yield f"{name!r} is in the archive {count} times."
        elif name not in expected:
            if name not in folders or entry.file_size:
                yield f"{name!r} was added."
        elif not _matches(archive, entry, *expected[name]):
            yield f"{name!r} was changed."
    yield from (f"{name!r} was removed." for name in expected if name not in counts)


def _matches(archive: ZipFile, entry: ZipInfo, size: int, expected: str) -> bool:
    if entry.file_size != size:
        return False
    digest = sha256()
    try:
        for block in _blocks(archive, entry):
            digest.update(block)
    except _UNREADABLE:
        return False
    return digest.hexdigest() == expected


def _small_file(archive: ZipFile, name: str) -> bytes:
    """A file's content, or nothing if it is missing, damaged or too large to be Demur's."""
    try:
        entry = archive.getinfo(name)
        return b"".join(_blocks(archive, entry)) if entry.file_size <= _LARGEST_LIST else b""
    except (KeyError, *_UNREADABLE):
        return b""


def _blocks(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    # With any other method of compression, zipfile may unpack far more than it is asked for.
    is_plain = stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG)
    if not is_plain or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile
    with archive.open(entry) as member:
        while block := member.read(_BLOCK):
            yield block


def _failed(finding: str) -> ArchiveCheck:
    return ArchiveCheck(intact=False, findings=[finding])
