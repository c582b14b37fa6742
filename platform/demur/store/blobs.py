"""Storing bytes under their SHA-256, in chunks, since PostgreSQL caps one value at 1 GB."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import groupby

from sqlalchemy import exists, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.errors import ConflictError
from demur.store.erasing import hold_off_erasure
from demur.store.tables import BlobChunk

CHUNK_BYTES = 16 * 2**20


def put_blob(session: Session, content: bytes) -> str:
    """Store the bytes unless they are there already, and return their digest."""
    hold_off_erasure(session)
    digest = sha256(content).hexdigest()
    if not session.scalar(select(exists().where(BlobChunk.digest == digest))):
        for position, start in enumerate(range(0, len(content) or 1, CHUNK_BYTES)):
            session.execute(
                insert(BlobChunk).on_conflict_do_nothing(),
                {
                    "digest": digest,
                    "position": position,
                    "content": content[start : start + CHUNK_BYTES],
                },
            )
    return digest


def get_blob(session: Session, digest: str) -> bytes:
    """The bytes stored under a digest, provided that they still match it."""
    return dict(get_blobs(session, {digest}))[digest]


def get_blobs(session: Session, digests: set[str]) -> Iterator[tuple[str, bytes]]:
    """Stream several blobs from one query, with only one in memory at a time."""
    query = select(BlobChunk.digest, BlobChunk.content).where(BlobChunk.digest.in_(digests))
    query = query.order_by(BlobChunk.digest, BlobChunk.position).execution_options(yield_per=4)
    lacking = set(digests)
    for digest, chunks in groupby(session.execute(query), lambda chunk: chunk.digest):
        content = b"".join(chunk.content for chunk in chunks)
        if sha256(content).hexdigest() == digest:
            lacking.remove(digest)
            yield digest, content
    if lacking:
        raise ConflictError(
            f"The stored content with SHA-256 {min(lacking)} was changed or removed."
        )
