"""Files that are downloaded once, and checked whenever they are used."""

import hashlib
import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from miltool.core.errors import DataUnavailableError
from miltool.core.resources import cache_folder, shipped

CONNECT_SECONDS = 4
TIMEOUT_SECONDS = 20  # of silence
_RETRIES = 2
_OFFLINE_SECONDS = 60  # so that a run does not wait for the same server once for each data set
_unreachable: dict[str, tuple[float, str]] = {}  # by server: when it last failed, and why


@dataclass(frozen=True)
class Download:
    """Without a checksum the file is shipped, and `address` is just its name."""

    address: str
    sha256: str | None = None

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    def on_disk(self) -> Path | None:
        folders = _folders() if self.sha256 else [shipped("data")]
        paths = [folder / self.name for folder in folders]
        return next((path for path in paths if os.access(path, os.R_OK)), None)

    def fetch(self, dataset: str) -> Path:
        path = self.on_disk() or self._download(dataset)
        if self.sha256 is not None:
            with path.open("rb") as file:
                found = hashlib.file_digest(file, "sha256").hexdigest()
            if found != self.sha256:
                raise DataUnavailableError(
                    f"{dataset}: {path} has the wrong checksum (SHA-256 {found}, expected "
                    f"{self.sha256}). Delete it, or replace it with {self.address}"
                )
        return path

    def _download(self, dataset: str) -> Path:
        folder = next(filter(_is_writable, _folders()), None)
        fault = self._save_in(folder) if folder else f"{_folders()[0]} cannot be written to"
        path = (folder or _folders()[0]) / self.name
        if fault:
            raise DataUnavailableError(
                f"{dataset} is not on this machine and could not be downloaded ({fault}). Save "
                f"{self.address} as {path}, or set MILTOOL_DATA to a folder that holds {self.name}."
            )
        with suppress(OSError):  # pooch leaves it private, though the folder may be shared
            path.chmod(path.parent.stat().st_mode & 0o644)
        return path

    def _save_in(self, folder: Path) -> str | None:
        """What went wrong, if anything did."""
        import pooch
        import requests

        server = urlsplit(self.address).netloc
        failed_at, problem = _unreachable.get(server, (-math.inf, ""))
        if time.monotonic() < failed_at + _OFFLINE_SECONDS:
            return problem
        pooch.get_logger().setLevel("WARNING")
        registry, urls = {self.name: self.sha256}, {self.name: self.address}
        downloader = pooch.HTTPDownloader(timeout=(CONNECT_SECONDS, TIMEOUT_SECONDS))
        try:
            pooch.Pooch(folder, "", registry, urls, retry_if_failed=_RETRIES).fetch(
                self.name, downloader=downloader
            )
            return None
        except requests.HTTPError as error:
            return f"the server answered {error.response.status_code}"
        except requests.exceptions.SSLError:
            problem = "a certificate or TLS error; REQUESTS_CA_BUNDLE can name your network's CA"
        except requests.exceptions.ProxyError:
            problem = "the proxy refused or cannot be reached; check HTTPS_PROXY"
        except requests.RequestException:
            problem = "no connection"
        except OSError as error:
            return f"{folder}: {error.strerror or error}"
        except ValueError:
            return "the download has the wrong checksum"
        _unreachable[server] = time.monotonic(), problem
        return problem


def _folders() -> list[Path]:
    named = os.environ.get("MILTOOL_DATA")
    return [*([Path(named).expanduser()] if named else []), cache_folder()]


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK) and folder.is_dir()
