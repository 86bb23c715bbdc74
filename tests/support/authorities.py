"""A private certificate authority, and the certificates that it gives to servers on loopback."""

import secrets
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))
ONLY_SIGNS_CERTIFICATES = x509.KeyUsage(*[False] * 5, True, True, False, False)


class Authority:
    """`file` is what an operator is given to trust."""

    def __init__(self, folder):
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string(f"CN=Private authority {secrets.token_hex(4)}")
        own = self._certify(self._name, self._key, 0, x509.BasicConstraints(True, 0), ONLY_SIGNS_CERTIFICATES)
        self.file = self._write(own)

    def server(self, host=None, days_ago=0):
        """A server's context. Its certificate is good for a day either side of `days_ago`."""
        key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=shop")
        hosts = x509.SubjectAlternativeName([x509.DNSName(host) if host else LOOPBACK])
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self._write(self._certify(name, key, days_ago, hosts) + private))
        return context

    def _certify(self, name, key, days_ago, *extensions):
        middle, day = datetime.now(UTC) - timedelta(days_ago), timedelta(1)
        builder = x509.CertificateBuilder(
            self._name, name, key.public_key(), x509.random_serial_number(), middle - day, middle + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=True)
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            builder.add_extension(issuer, False).sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)
        )

    def _write(self, pem):
        file = self._folder / f"{secrets.token_hex(4)}.pem"
        file.write_bytes(pem)
        return file
