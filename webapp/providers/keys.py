"""RSA keys and certificates as people paste them, and the one signature that WeChat Pay and Alipay use."""

import re
from base64 import b64decode, b64encode
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey, RSAPublicKey

_PEM_BODY = re.compile(r"-----BEGIN [A-Z0-9 ]+-----(.*?)-----END", re.DOTALL)
# Longer than any real path, and shorter than any key.
_BARE_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]{200,}")
_LARGEST_FILE = 1 << 16
_FEWEST_BITS = 2048


def private_key(given: str) -> RSAPrivateKey:
    block = _only(_blocks(given))
    try:
        key = serialization.load_der_private_key(block, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("is not a private key without a password") from None
    if not isinstance(key, RSAPrivateKey) or key.key_size < _FEWEST_BITS:
        raise ValueError(f"must be an RSA key of at least {_FEWEST_BITS} bits")
    return key


def public_key(given: str) -> RSAPublicKey:
    block = _only(_blocks(given))
    try:
        key = serialization.load_der_public_key(block)
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("is not a public key") from None
    return _strong(key)


def certificate_blocks(given: str) -> list[bytes]:
    return [block for part in given.split(",") for block in _blocks(part.strip())]


def certificate(block: bytes) -> x509.Certificate:
    try:
        return x509.load_der_x509_certificate(block)
    except ValueError:
        raise ValueError("is not a certificate") from None


def certified_key(certificate: x509.Certificate) -> RSAPublicKey:
    try:
        return _strong(certificate.public_key())
    except UnsupportedAlgorithm:
        raise ValueError("must be the certificate of an RSA key") from None


def certified_keys(given: str) -> dict[int, RSAPublicKey]:
    """The keys of one or more certificates, by serial number."""
    return {each.serial_number: certified_key(each) for each in map(certificate, certificate_blocks(given))}


def sign(key: RSAPrivateKey, message: bytes) -> str:
    return b64encode(key.sign(message, PKCS1v15(), hashes.SHA256())).decode()


def is_signed(key: RSAPublicKey, message: bytes, signature: str | bytes) -> bool:
    try:
        key.verify(b64decode(signature, validate=True), message, PKCS1v15(), hashes.SHA256())
    except (InvalidSignature, ValueError):
        return False
    return True


def _blocks(given: str) -> list[bytes]:
    """DER from PEM text, bare base64, or a file of either. Line breaks may be lost, or written as \\n."""
    text = re.sub(r"\\[rn]", "\n", given)
    if "-----BEGIN" not in text and not _BARE_BASE64.fullmatch(text):
        text = _read(given)
    try:
        return [b64decode("".join(body.split()), validate=True) for body in _PEM_BODY.findall(text) or [text]]
    except ValueError:
        raise ValueError("is not complete PEM or base64 text") from None


def _read(path: str) -> str:
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig") as file:
            return file.read(_LARGEST_FILE)
    except (OSError, ValueError, RuntimeError):
        # The value stays out of the message: it may be a damaged key rather than a path.
        raise ValueError("is not PEM text, base64, or the path of a readable text file") from None


def _only(blocks: list[bytes]) -> bytes:
    if len(blocks) > 1:
        raise ValueError("holds several keys or certificates; give one key")
    return blocks[0]


def _strong(key: object) -> RSAPublicKey:
    if not isinstance(key, RSAPublicKey) or key.key_size < _FEWEST_BITS:
        raise ValueError(f"must be an RSA key of at least {_FEWEST_BITS} bits")
    return key
