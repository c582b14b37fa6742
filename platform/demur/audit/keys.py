"""The Ed25519 keys that sign heads and evidence. They live in a folder, never in the database.

`private.pem` is the key in use. `public.pem` lists its public half and those of all earlier keys.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from filelock import FileLock

from demur.errors import InputError, UnavailableError
from demur.settings import Settings

PublicKeys = dict[str, Ed25519PublicKey]
"""Keys by their ids, the newest first."""

_PRIVATE, _PUBLIC = "private.pem", "public.pem"
_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----")
_LARGEST_FILE = 1_000_000


def signing_key(settings: Settings) -> Ed25519PrivateKey:
    """The key in use, which is made if there is none."""
    with _folder(settings) as folder:
        if key := _private_key(folder):
            return key
        with _locked(folder):
            return _private_key(folder) or _make_key(folder)


def replace_key(settings: Settings) -> Ed25519PrivateKey:
    """Sign with a new key from now on. Only the public half of the old one is kept."""
    with _folder(settings) as folder, _locked(folder):
        return _make_key(folder)


def public_keys(settings: Settings) -> PublicKeys:
    with _folder(settings) as folder:
        return _public_keys(folder)


def read_public_keys(path: Path) -> PublicKeys:
    with path.open("rb") as file:
        blocks = _PEM.findall(file.read(_LARGEST_FILE))
    try:
        loaded = [serialization.load_pem_public_key(block) for block in blocks]
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{path} holds a damaged public key.") from None
    if keys := {key_id(key): key for key in loaded if isinstance(key, Ed25519PublicKey)}:
        return keys
    raise InputError(f"{path} holds no Ed25519 public key. `demur audit key` prints one.")


def key_id(key: Ed25519PublicKey) -> str:
    return sha256(key.public_bytes_raw()).hexdigest()[:16]


def as_pem(keys: PublicKeys) -> str:
    return "".join(
        f"Key {name}\n{key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()}"
        for name, key in keys.items()
    )


def has_signed(key: Ed25519PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        key.verify(signature, message)
    except InvalidSignature:
        return False
    return True


@contextmanager
def _folder(settings: Settings) -> Iterator[Path]:
    folder = settings.signing_keys or settings.home / "signing-keys"
    try:
        yield folder
    except OSError as error:
        raise UnavailableError(
            f"The folder of the signing keys (DEMUR_SIGNING_KEYS) is unusable: {error.strerror}."
        ) from error


def _locked(folder: Path) -> FileLock:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(folder / "lock")


def _private_key(folder: Path) -> Ed25519PrivateKey | None:
    try:
        key = serialization.load_pem_private_key((folder / _PRIVATE).read_bytes(), None)
    except FileNotFoundError:
        return None
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UnavailableError(
            f"{_PRIVATE} among the signing keys is not an unencrypted Ed25519 key. Restore it, or "
            "remove it to have a new key made."
        )
    return key


def _public_keys(folder: Path) -> PublicKeys:
    in_use = _private_key(folder)
    first = {key_id(in_use.public_key()): in_use.public_key()} if in_use else {}
    return first | (read_public_keys(folder / _PUBLIC) if (folder / _PUBLIC).exists() else {})


def _make_key(folder: Path) -> Ed25519PrivateKey:
    """The public half is stored first, so that whatever is signed can be checked."""
    key = Ed25519PrivateKey.generate()
    listed = {key_id(key.public_key()): key.public_key()} | _public_keys(folder)
    _write(folder / _PUBLIC, as_pem(listed).encode())
    plain = serialization.NoEncryption()
    _write(folder / _PRIVATE, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, plain))
    return key


def _write(path: Path, content: bytes) -> None:
    """Replace a file in one step. A temporary file has mode 0600 from the start."""
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
