"""Certificates for tests, made with openssl."""

from pathlib import Path

from harness.process import run


class Authority:
    cert: Path
    key: Path

    def __init__(self, folder: Path, name: str = "ca", parent: "Authority | None" = None) -> None:
        self.folder = folder
        self.name = name
        signer: tuple[object, ...] = ("-CA", parent.cert, "-CAkey", parent.key) if parent else ()
        self.cert, self.key = self._create(name, f"/CN={name}", *signer)

    def issue(self, name: str, subject: str = "", alt: str = "IP:127.0.0.1") -> tuple[Path, Path]:
        """The certificate and key files of a server or client."""
        return self._create(
            f"{self.name}-{name}",
            subject or f"/CN={name}",
            *("-CA", self.cert, "-CAkey", self.key),
            *("-addext", f"subjectAltName={alt}", "-addext", "basicConstraints=CA:FALSE"),
        )

    def _create(self, name: str, subject: str, *more: object) -> tuple[Path, Path]:
        cert, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        run(
            *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(),
            *("-subj", subject, "-out", cert, "-keyout", key, *more),
        )
        return cert, key
