"""Downloads the files of the catalogue's data sets once, and checks them whenever they are used.

The *catalogue* lists the benchmark data sets that miltool knows by name. `shipped_folder` gives a
folder that is distributed with miltool.
"""

import hashlib
import math
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from miltool.core.errors import DataUnavailableError
from miltool.core.resources import cache_folder, shipped_folder

CONNECT_SECONDS = 4
TIMEOUT_SECONDS = 20  # without a byte from the server
_RETRIES = 2
_OFFLINE_SECONDS = 60  # for so long, a server that failed is not tried again
_unreachable: dict[str, tuple[float, str]] = {}  # by server: when it last failed, and why


@dataclass(frozen=True)
class Download:
    """A file of a catalogued data set, with its URL and checksum.

    Without a checksum the file ships with miltool, and `address` is just its name.
    """

    address: str
    sha256: str | None = None

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    def local_path(self) -> Path | None:
        """Return the file's path if it is on this machine, or else None."""
        folders = _data_folders() if self.sha256 else [shipped_folder("data")]
        paths = [folder / self.name for folder in folders if os.access(folder / self.name, os.R_OK)]
        return paths[0] if paths else None

    def fetch(self, dataset: str) -> Path:
        """Return the file's path, after downloading it if need be and verifying its checksum.

        Raises DataUnavailableError, which names `dataset` and says how to supply the file by hand.
        """
        path = self.local_path() or self._download(dataset)
        if self.sha256 is not None:
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
            if checksum != self.sha256:
                raise DataUnavailableError(
                    f"{dataset}: {path} has the wrong checksum (SHA-256 {checksum}, expected "
                    f"{self.sha256}). Delete it, or replace it with {self.address}"
                )
        return path

    def _download(self, dataset: str) -> Path:
        """Download the file into the first data folder that can be written to; return its path."""
        folder = next(filter(_is_writable, _data_folders()), None)
        problem = self._save_in(folder) if folder else f"{_data_folders()[0]} cannot be written to"
        path = (folder or _data_folders()[0]) / self.name
        if problem:
            raise DataUnavailableError(
                f"{dataset} is not on this machine and could not be downloaded ({problem}). Save "
                f"{self.address} as {path}, or set MILTOOL_DATA to a folder that holds {self.name}."
            )
        with suppress(OSError):  # pooch leaves the file private, though the folder may be shared
            path.chmod(path.parent.stat().st_mode & 0o644)  # the folder's, at most rw-r--r--
        return path

    def _save_in(self, folder: Path) -> str | None:
        """Download the file into this folder, and return None, or else what went wrong."""
        import pooch
        import requests

        server = urlsplit(self.address).netloc
        failed_at, problem = _unreachable.get(server, (-math.inf, ""))
        if time.monotonic() < failed_at + _OFFLINE_SECONDS:
            return problem
        pooch.get_logger().setLevel("WARNING")
        registry, urls = {self.name: self.sha256}, {self.name: self.address}
        fetcher = pooch.Pooch(folder, "", registry, urls, retry_if_failed=_RETRIES)  # no base URL
        downloader = pooch.HTTPDownloader(timeout=(CONNECT_SECONDS, TIMEOUT_SECONDS))
        try:
            fetcher.fetch(self.name, downloader=downloader)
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


def _data_folders() -> list[Path]:
    """Return the folders for downloaded files: that of MILTOOL_DATA if set, and then the cache."""
    user_folder = os.environ.get("MILTOOL_DATA")
    return [Path(user_folder).expanduser(), cache_folder()] if user_folder else [cache_folder()]


def _is_writable(folder: Path) -> bool:
    """Make the folder if it is missing, and return whether files can be written there."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK) and folder.is_dir()
