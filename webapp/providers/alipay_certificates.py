"""Alipay's certificate mode, in which a request names certificates by numbers made from them."""

import hashlib

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey

from webapp.providers import keys

_RSA = bytes.fromhex("06092a864886f70d0101")  # how DER begins each RSA algorithm's id, 1.2.840.113549.1.1.x


def app_number(given: str) -> str:
    return next(iter(keys_by_number(given)))


def root_number(given: str) -> str:
    """Alipay leaves out the roots that are not RSA, one of which does not even parse."""
    rsa = [keys.certificate(block) for block in keys.certificate_blocks(given) if _RSA in block]
    if not any(root.subject == root.issuer for root in rsa):
        raise ValueError("must be Alipay's root certificates, alipayRootCert.crt")
    return "_".join(map(_number, rsa))


def keys_by_number(given: str) -> dict[str, RSAPublicKey]:
    """Of each file's first certificate. The rest are those of its issuers, whose keys sign no payment."""
    own = [keys.certificate(keys.certificate_blocks(part)[0]) for part in given.split(",")]
    return {_number(each): keys.certified_key(each) for each in own}


def _number(certificate: x509.Certificate) -> str:
    name = f"{certificate.issuer.rfc4514_string()}{certificate.serial_number}"
    return hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
