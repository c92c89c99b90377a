import hashlib
import socket
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from miltool import MiltoolError, MiltoolWarning, load_dataset
from miltool.core.errors import DataUnavailableError
from miltool.datasets import catalogue, downloading
from miltool.datasets.catalogue import CATALOGUE, CatalogueEntry, is_available
from miltool.datasets.downloading import Download
from tests.datasets.contents import INPUTS, strict

POSITIVE_BAGS = {
    "musk1": 47,
    "musk2": 39,
    "elephant": 100,
    "fox": 100,
    "tiger": 100,
    "newsgroups-hockey": 50,
    "protein": 25,
    "brown-creeper": 197,
    "birds-1": 162,
    "corel-dogs": 100,
    "ucsb-breast": 26,
    "web1": 21,
}
CLASSES = {"colon": 2, "leukemia": 2, "lung": 7, "lymphoma": 9, "nci9": 9, "yeoh": 6}
TOY = INPUTS / "13_flat.arff"


@strict
@pytest.mark.parametrize("name", POSITIVE_BAGS | CLASSES)
def test_each_set_has_its_known_size(name):
    if not is_available(name):
        pytest.skip(f"{name} is not downloaded; see `miltool datasets`")
    data = load_dataset(name).labelled()
    assert (len(data.bags), *data.bags.instances.shape) == CATALOGUE[name].shape
    assert len(data.classes) == CLASSES.get(name, 2)
    if name in POSITIVE_BAGS:
        assert data.codes.sum() == POSITIVE_BAGS[name]


@pytest.mark.skipif(not is_available("birds"), reason="birds is not downloaded")
def test_a_species_goes_by_its_number_or_its_name():
    lines = catalogue.fetch("birds")[1].read_text().splitlines()[1:]
    wren = load_dataset("birds-2")
    assert wren.instance_truth.tolist() == [line.endswith(",2") for line in lines]
    assert wren.codes.sum() == len({line for line in lines if line.endswith(",2")})
    for options in ({"positive": "winter wren"}, {"label": 2}):
        assert load_dataset("birds", **options).codes.tolist() == wren.codes.tolist()
    with pytest.warns(MiltoolWarning, match="birds-1 to birds-13"):
        assert load_dataset("birds").name == "birds-1"
    with pytest.raises(MiltoolError, match="13 Western Tanager"):
        load_dataset("birds", positive=14)


@strict
def test_a_file_with_a_row_a_gene_gives_a_bag_a_sample(monkeypatch, tmp_path):
    text = b'\t"s"\t"t"\t"u"\r\n\t"B>1"\t"A"\t"C"\r\n"g"\t1\t2.5\t7\r\n"h"\t6\t5\t4.5\r\n'
    (tmp_path / "genes.txt").write_bytes(text)
    monkeypatch.setenv("MILTOOL_DATA", str(tmp_path))
    files = [Download("genes.txt", hashlib.sha256(text).hexdigest())]
    monkeypatch.setitem(CATALOGUE, "yeoh", replace(CATALOGUE["yeoh"], files=files))
    data = load_dataset("yeoh")
    assert [bag.tolist() for bag in data.bags] == [[[1, 6]], [[2.5, 5]], [[7, 4.5]]]
    assert list(data.labels) == ["B>1", "A", "C"]


@pytest.mark.usefixtures("with_flags")
def test_an_option_that_does_not_apply_is_pointed_out():
    with pytest.warns(MiltoolWarning, match="read without --labels"):
        load_dataset("musk1", labels="other.csv")


def test_a_misspelled_name():
    with pytest.raises(MiltoolError, match="Did you mean 'elephant'"):
        load_dataset("elefant")


@pytest.fixture
def offer(monkeypatch, tmp_path):
    """Put the set 'toy' in the catalogue, at a port on loopback, with empty data folders."""
    monkeypatch.setenv("MILTOOL_DATA", str(tmp_path / "named"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("MILTOOL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloading, "_unreachable", {})
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))  # between tries

    def add(port, name=TOY.name, sha256=None, scheme="http"):
        sha256 = sha256 or hashlib.sha256(TOY.read_bytes()).hexdigest()
        entry = CatalogueEntry(
            "toy", (4, 8, 2), [Download(f"{scheme}://127.0.0.1:{port}/{name}", sha256)]
        )
        monkeypatch.setitem(CATALOGUE, "toy", entry)

    return add


@pytest.fixture
def server():
    handler = partial(SimpleHTTPRequestHandler, directory=INPUTS)
    with HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def test_a_set_is_downloaded_once(offer, server, tmp_path):
    offer(server.server_port)
    assert not is_available("toy")
    assert load_dataset("toy").ids == tuple("abcd")
    server.shutdown()
    assert (tmp_path / "named" / TOY.name).exists()
    assert is_available("toy")
    assert load_dataset("toy").name == "toy"


def test_a_read_only_folder_is_passed_over(offer, server, tmp_path, monkeypatch):
    offer(server.server_port)
    (tmp_path / "named").mkdir()
    access = downloading.os.access  # chmod would not stop root
    monkeypatch.setattr(
        downloading.os,
        "access",
        lambda path, mode: path != tmp_path / "named" and access(path, mode),
    )
    assert catalogue.fetch("toy") == [tmp_path / "cache" / TOY.name]


def test_a_wrong_download_is_not_kept(offer, server):
    offer(server.server_port, sha256="0" * 64)
    with pytest.raises(DataUnavailableError, match="the download has the wrong checksum"):
        load_dataset("toy")
    assert not is_available("toy")


def test_a_changed_file_is_reported_and_left_alone(offer, server, tmp_path):
    offer(server.server_port)
    catalogue.fetch("toy")[0].write_text("changed")
    with pytest.raises(DataUnavailableError, match=r"wrong checksum.*Delete it"):
        load_dataset("toy")
    assert (tmp_path / "named" / TOY.name).read_text() == "changed"


def test_a_missing_file_says_how_to_supply_it(offer, server):
    offer(server.server_port, name="gone.csv")
    with pytest.raises(DataUnavailableError, match=r"404.*MILTOOL_DATA.*gone\.csv"):
        load_dataset("toy")


def test_a_silent_server_is_given_up_on(offer, monkeypatch):
    monkeypatch.setattr(downloading, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        offer(silent.getsockname()[1])
        with pytest.raises(DataUnavailableError, match="no connection"):
            load_dataset("toy")


def test_a_busy_server_is_asked_again(offer, server, monkeypatch):
    serve = SimpleHTTPRequestHandler.do_GET
    answers = iter([lambda handler: handler.send_error(503), serve])
    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", lambda handler: next(answers)(handler))
    offer(server.server_port)
    assert load_dataset("toy").name == "toy"


def test_a_failure_of_tls_is_named_each_time(offer, server):
    server.finish_request = lambda link, _: link.recv(2**16) and link.sendall(b"this is not TLS")
    offer(server.server_port, scheme="https")
    for _ in range(2):
        with pytest.raises(DataUnavailableError, match="a certificate or TLS error"):
            load_dataset("toy")


def test_a_proxy_that_refuses_is_named(offer, server, monkeypatch):
    offer(server.server_port, scheme="https")
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")  # has no CONNECT
    monkeypatch.setenv("no_proxy", "other.invalid")
    with pytest.raises(DataUnavailableError, match="the proxy refused"):
        load_dataset("toy")


def test_a_folder_that_cannot_be_made_is_passed_over(offer, server, tmp_path, monkeypatch):
    offer(server.server_port)
    (tmp_path / "file").touch()
    monkeypatch.setenv("MILTOOL_DATA", str(tmp_path / "file" / "new"))
    assert catalogue.fetch("toy") == [tmp_path / "cache" / TOY.name]


def test_a_download_is_as_readable_as_its_folder(offer, server, tmp_path):
    offer(server.server_port)
    (tmp_path / "named").mkdir()
    (tmp_path / "named").chmod(0o750)
    assert catalogue.fetch("toy")[0].stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("hang_ups", "requests"), [(1, 2), (99, 3)])
def test_a_broken_connection_is_retried_but_not_for_every_set(offer, server, hang_ups, requests):
    seen = []
    server.verify_request = lambda *_: seen.append(1) or len(seen) > hang_ups
    offer(server.server_port)
    for _ in range(2):
        with suppress(DataUnavailableError):
            catalogue.fetch("toy")
    assert (len(seen), is_available("toy")) == (requests, hang_ups == 1)
