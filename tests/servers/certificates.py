"""A throwaway certificate authority."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .process import HOST


def _name(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _certificate(subject, key, ca_key, *extensions):
    now, year = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=365)
    builder = x509.CertificateBuilder(
        _name('test-ca'), _name(subject), key.public_key(), x509.random_serial_number(), now - year, now + year
    )
    # Python 3.13 verifies strictly, and wants both identifiers.
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
    )
    for extension in (*identifiers, *extensions):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


def write_certificates(directory):
    """Returns the paths of a new CA's certificate, and of a serving certificate for 127.0.0.1 and its key."""
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signs_certificates = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))])
    files = {
        'ca.crt': _certificate('test-ca', ca_key, ca_key, x509.BasicConstraints(True, None), signs_certificates),
        'server.crt': _certificate('server', key, ca_key, address),
        'server.key': key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ),
    }
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return tuple(directory / name for name in files)
