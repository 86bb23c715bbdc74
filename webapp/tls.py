"""The trusted authorities; and why no connection was made, in plain words where TLS is the cause."""

import os
import ssl

AUTHORITIES = "SSL_CERT_FILE"  # OpenSSL reads it

# OpenSSL's X509_V_ERR_ numbers.
_NOT_YET_VALID, _EXPIRED = 9, 10
_UNKNOWN_ISSUER = {2, 18, 19, 20, 21}
_WRONG_NAME = {62, 64}


def share_authorities() -> None:
    """Alerts and single sign-on go through `requests`, which reads a variable of its own."""
    if os.environ.get(AUTHORITIES) and not authorities_fault():
        os.environ.setdefault("REQUESTS_CA_BUNDLE", os.environ[AUTHORITIES])


def cause_of(error: OSError) -> str:
    """Staff see it, so it names no file."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its TLS certificate {_certificate_fault(error)}"
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return f"the TLS handshake failed ({error.reason.lower().replace('_', ' ')})"
    return error.strerror or "no connection"


def _certificate_fault(error: ssl.SSLCertVerificationError) -> str:
    if error.verify_code in _WRONG_NAME:
        return "is for another host name"
    if error.verify_code == _EXPIRED:
        return "has expired"
    if error.verify_code == _NOT_YET_VALID:
        return "is not valid yet, by this machine's clock"
    if error.verify_code not in _UNKNOWN_ISSUER:
        return f"is refused ({error.verify_message})"
    hint = (
        f"{AUTHORITIES} {fault}"
        if (fault := authorities_fault())
        else f"add a private one with {AUTHORITIES}"
    )
    return f"is not from a trusted authority, or lacks part of its chain ({hint})"


def authorities_fault() -> str | None:
    """OpenSSL passes over a file that it cannot use, in silence."""
    if file := os.environ.get(AUTHORITIES):
        try:
            with open(file, "rb") as opened:
                return None if b"CERTIFICATE-----" in opened.read() else "holds no PEM certificate"
        except OSError as error:
            return f"cannot be read: {error.strerror}"
    return None
