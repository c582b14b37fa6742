"""Looking for a text in everything that Demur keeps, with every packed file opened."""

import gzip
import io
import subprocess
import tarfile
from zipfile import ZipFile, is_zipfile

import psycopg
import pyarrow.parquet as pq


def decoded(content, pg_bin=None):
    """The bytes, and those of whatever they hold."""
    yield content
    file = io.BytesIO(content)
    if content.startswith(b"PAR1"):
        yield repr(pq.read_table(file).to_pydict()).encode()
    elif content.startswith(b"\x1f\x8b"):
        yield from decoded(gzip.decompress(content), pg_bin)
    elif content.startswith(b"PGDMP"):
        script = subprocess.check_output([pg_bin / "pg_restore", "--file=-"], input=content)
        yield script
        for cell in script.split():
            if cell.startswith(b"\\\\x"):
                yield from decoded(bytes.fromhex(cell[3:].decode()))
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=file) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield from decoded(archive.extractfile(member).read(), pg_bin)
    elif is_zipfile(file):
        with ZipFile(file) as archive:
            for name in archive.namelist():
                yield from decoded(archive.read(name), pg_bin)


def holds(content, marker, pg_bin=None):
    return any(marker.encode() in part for part in decoded(content, pg_bin))


def tables_with(url, marker):
    found = set()
    with psycopg.connect(url) as connection:
        names = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        for (name,) in [*names, ("pg_stats",)]:
            for row in connection.execute(f'SELECT * FROM "{name}"'):
                cells = (cell if isinstance(cell, bytes) else repr(cell).encode() for cell in row)
                if any(holds(cell, marker) for cell in cells):
                    found.add(name)
                    break
    return found


def files_with(folder, marker):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in files if holds(path.read_bytes(), marker)}
