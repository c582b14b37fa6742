"""Storing bytes under their SHA-256, in chunks, since PostgreSQL caps one value at 1 GB."""

from hashlib import sha256

from sqlalchemy import exists, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from demur.errors import ConflictError
from demur.store.tables.blobs import BlobChunk

_CHUNK_BYTES = 16 * 2**20


def put_blob(session: Session, content: bytes) -> str:
    """Store the bytes unless they are there already, and return their digest."""
    digest = sha256(content).hexdigest()
    if not session.scalar(select(exists().where(BlobChunk.digest == digest))):
        for position, start in enumerate(range(0, len(content) or 1, _CHUNK_BYTES)):
            session.execute(
                insert(BlobChunk).on_conflict_do_nothing(),
                {
                    "digest": digest,
                    "position": position,
                    "content": content[start : start + _CHUNK_BYTES],
                },
            )
    return digest


def get_blob(session: Session, digest: str) -> bytes:
    """The bytes stored under a digest, provided that they still match it."""
    query = select(BlobChunk.content).where(BlobChunk.digest == digest).order_by(BlobChunk.position)
    content = b"".join(session.scalars(query))
    if sha256(content).hexdigest() != digest:
        raise ConflictError(f"The stored content with SHA-256 {digest} was changed or removed.")
    return content
