"""AnnData gives the same bags as a file or an object, dense or sparse, small or large."""

import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import miltool
from miltool import load_dataset
from miltool.core import limits
from miltool.core.errors import DataError
from miltool.datasets.formats.matrices import Matrix

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

ROLES = {"bag": "donor", "label": "status"}
FORMS = [np.asarray, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array]


def make_cells(form=np.asarray, seed=0, n_cells=240):
    """Cells whose donors are mixed, as in a file that is sorted by barcode."""
    rng = np.random.default_rng(seed)
    donor = rng.permutation(np.arange(n_cells) % 12)
    counts = rng.poisson(0.7, (n_cells, 9)).astype(np.float32)
    obs = {"donor": [f"d{d}" for d in donor], "status": np.where(donor % 2, "yes", "no")}
    obs |= {"site": np.where(donor < 8, "A", "B"), "depth": rng.random(n_cells)}
    obs["kind"] = rng.choice(["T", "B"], n_cells)
    cells = anndata.AnnData(
        form(counts),
        obs=pd.DataFrame(obs, index=[f"c{n}" for n in range(n_cells)]),
        var=pd.DataFrame(index=["CD3", "ID", "time", "x", "y", "label", "g7", "g8", "g9"]),
    )
    cells.obsm["X_pca"], cells.obsm["X_umap"] = (rng.normal(size=(n_cells, k)) for k in (6, 2))
    cells.layers["doubled"] = form(2 * counts)
    return cells, counts


def assert_holds(data, cells, values):
    for name, bag in zip(data.ids, data.bags, strict=True):
        np.testing.assert_allclose(bag, values[cells.obs["donor"] == name], rtol=1e-6)


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 500)
        monkeypatch.setattr(limits, "CHUNK_CELLS", 300)
    return request.param


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("source", ["object", "file", "compressed", "backed", "view"])
def test_every_form_gives_the_same_bags(form, source, size):
    cells, counts = make_cells(form)
    cells.write_h5ad("cells.h5ad")
    Path("cells.h5ad.gz").write_bytes(gzip.compress(Path("cells.h5ad").read_bytes()))
    given = {"object": cells, "file": "cells.h5ad", "compressed": "cells.h5ad.gz"}.get(source)
    if source == "backed":
        given = anndata.read_h5ad("cells.h5ad", backed="r")
    if source == "view":
        given = cells = cells[40:]
        counts = counts[40:]
    data = load_dataset(given, **ROLES)
    assert_holds(data, cells, counts)
    assert data.bags.feature_names == list(cells.var_names)  # whatever the genes are called
    assert (data.bags.file is not None) == (size == "large")
    assert data.labels.tolist() == ["yes" if int(name[1:]) % 2 else "no" for name in data.ids]


def test_array_names_an_embedding_or_a_layer(size):
    cells, counts = make_cells(sparse.csr_matrix)
    cells.obsm["scores"] = pd.DataFrame({"a": counts[:, 0], "b": counts[:, 1]}, cells.obs_names)
    cells.write_h5ad("cells.h5ad")
    wanted = {"X_pca": cells.obsm["X_pca"], "doubled": 2 * counts, "scores": counts[:, :2]}
    for array, values in wanted.items():
        assert_holds(load_dataset("cells.h5ad", array=array, **ROLES), cells, values)
    with pytest.raises(DataError, match=r"no array 'pca'.*'X'.*'X_pca'"):
        load_dataset("cells.h5ad", array="pca", **ROLES)


def test_a_file_without_x_names_its_embeddings():
    cells, _ = make_cells()
    anndata.AnnData(obs=cells.obs, obsm={"X_pca": cells.obsm["X_pca"]}).write_h5ad("cells.h5ad")
    with pytest.raises(DataError, match=r"no array 'X'\. Choose among 'X_pca'"):
        load_dataset("cells.h5ad", **ROLES)
    assert load_dataset("cells.h5ad", array="X_pca", **ROLES).bags.n_features == 6


def test_options_choose_rows_and_columns(size):
    cells, counts = make_cells(sparse.csr_matrix)
    options = {"where": "site=A", "use": "depth", "ignore": "g*", "keep": ["g8", "X_umap"]}
    data = load_dataset(cells, **ROLES, **options)
    assert len(data.ids) == 8
    assert_holds(data, cells, np.column_stack([cells.obs["depth"], counts[:, :6]]))
    rows = cells.obs_names.get_indexer(data.instance_names)
    np.testing.assert_allclose(data.kept, np.c_[counts[:, 7], cells.obsm["X_umap"]][rows])


def test_a_large_matrix_is_read_twice_however_many_genes_it_has(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 500)
    cells, passes, blocks = make_cells(sparse.csr_matrix)[0], [], Matrix.blocks
    monkeypatch.setattr(Matrix, "blocks", lambda matrix: passes.append(1) or blocks(matrix))
    model = miltool.fit(cells, "linear_probe", **ROLES)
    assert len(passes) == 2  # for its checksum, and to pack it
    model.predict(cells)
    assert len(passes) == 3  # as the pack is found again


def test_a_pattern_of_genes_is_read_in_one_pass_and_other_layers_in_none(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 500)
    make_cells(sparse.csr_matrix)[0].write_h5ad("cells.h5ad")
    with pytest.importorskip("h5py").File("cells.h5ad", "r+") as file:
        del file["layers/doubled/data"]
    passes, blocks = [], Matrix.blocks
    monkeypatch.setattr(Matrix, "blocks", lambda matrix: passes.append(1) or blocks(matrix))
    assert load_dataset("cells.h5ad", keep="g*", **ROLES).kept.shape == (240, 3)
    assert len(passes) == 3


def test_a_model_of_one_file_a_donor_leaves_a_large_matrix_on_disk(monkeypatch):
    cells, _ = make_cells(sparse.csr_matrix)
    for donor in cells.obs["donor"].unique():
        cells[cells.obs["donor"] == donor].copy().write_h5ad(f"{donor}.h5ad")
    cells.obs[["donor", "status"]].drop_duplicates().to_csv("donors.csv", index=False)
    model = miltool.fit("donors.csv", "linear_probe", files="{donor}.h5ad", label="status")
    cells.write_h5ad("cells.h5ad")
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 500)
    n_packs = len(list(Path("cache/bags").glob("*.npy")))
    predictions = model.predict("cells.h5ad")
    assert len(list(Path("cache/bags").glob("*.npy"))) == n_packs + 1
    pd.testing.assert_frame_equal(predictions, model.predict("donors.csv"))


def test_cells_without_a_donor_are_left_out(size):
    cells, counts = make_cells(sparse.csr_matrix)
    cells.obs.loc[cells.obs_names[:7], "donor"] = None
    with pytest.warns(miltool.MiltoolWarning, match="the 7 of 240 cells that have no 'donor'"):
        assert_holds(load_dataset(cells, **ROLES), cells, counts)


def test_a_sheet_that_contradicts_the_files_is_asked_about():
    cells, _ = make_cells()
    for donor in cells.obs["donor"].unique():
        cells[cells.obs["donor"] == donor].copy().write_h5ad(f"{donor}.h5ad")
    sheet = cells.obs[["donor", "status"]].drop_duplicates()
    sheet.assign(status=["no"] * 3 + ["yes"] * 9).to_csv("donors.csv", index=False)
    options = {"files": "{donor}.h5ad", "label": "status"}
    with pytest.raises(DataError, match="both tables have 'status'"):
        load_dataset("donors.csv", **options)
    assert list(load_dataset("donors.csv", ignore="status", **options).labels).count("no") == 3


def test_a_folder_of_files_with_several_donors_each_is_refused():
    cells, _ = make_cells()
    model = miltool.fit(cells, "linear_probe", **ROLES)
    Path("runs").mkdir()
    del cells.obs["status"]
    cells.write_h5ad("runs/run1.h5ad")
    with pytest.raises(DataError, match="Each file in a folder is taken for one bag"):
        model.predict("runs")


def test_a_changed_matrix_is_packed_again(size):
    cells, counts = make_cells(sparse.csr_matrix)
    for factor in (1, 3):
        cells.X = sparse.csr_matrix(factor * counts)
        cells.write_h5ad("cells.h5ad")  # which fails if the file was left open
        assert_holds(load_dataset("cells.h5ad", **ROLES), cells, factor * counts)


def test_a_matrix_that_the_cache_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_CELLS", 500)
    monkeypatch.setenv("MILTOOL_CACHE_GB", "0.000001")
    with pytest.raises(DataError, match=r"240 instances × 9 features would take .* embedding"):
        load_dataset(make_cells()[0], **ROLES)


def test_an_infinite_value_is_named(size):
    cells, _ = make_cells()
    cells.X[17, 6] = np.inf
    with pytest.raises(DataError, match="cell c17, column 'g7': the value is infinite"):
        load_dataset(cells, **ROLES)


def test_a_model_matches_genes_by_name(size):
    cells, _ = make_cells(sparse.csr_matrix)
    model, new = miltool.fit(cells, "linear_probe", **ROLES), make_cells(seed=1)[0]
    pd.testing.assert_frame_equal(model.predict(new), model.predict(new[:, ::-1].copy()))


def test_explain_lines_up_with_obs():
    cells, counts = make_cells()
    cells.obs_names = [f"c{n % 100}" for n in range(240)]  # barcodes repeat between samples
    model = miltool.fit(cells, "linear_probe", **ROLES)
    table = model.explain(cells)
    assert table.index.equals(cells.obs_names)
    assert table["bag"].tolist() == cells.obs["donor"].tolist()
    alone = miltool.Bags(counts, np.ones(240), model.estimator.cleaner_.features)
    np.testing.assert_allclose(table["score"], model.estimator.decision_function(alone), atol=1e-6)
    top = model.explain(cells, top=1)
    assert top["score"].tolist() == table.groupby("bag", sort=False)["score"].max().tolist()


def test_a_plot_takes_the_kept_embedding_before_x_and_y():
    cells, _ = make_cells()
    miltool.fit(cells, "linear_probe", **ROLES).explain(cells, keep="X_umap", plot="umap.svg")
    assert "X_umap2" in Path("umap.svg").read_text(encoding="utf-8")


def test_a_run_takes_objects_and_its_scores_line_up_with_obs():
    cells, other = make_cells()[0], make_cells(seed=1)[0]
    settings = {"methods": ["linear_probe"], "cv": {"folds": 2}}
    entry = {"path": cells, "populations": "kind", **ROLES}
    scores = miltool.run({"datasets": [entry], **settings}, jobs=1).instance_scores
    assert scores.index.tolist() == cells.obs_names.tolist()
    assert scores["population"].tolist() == cells.obs["kind"].tolist()
    both = miltool.compare([cells, other], "linear_probe", folds=2, repeats=1, jobs=1, **ROLES)
    assert both.table().shape == (1, 2)


@pytest.mark.parametrize("form", FORMS[:3])
def test_a_damaged_file_gets_a_clear_error(form, size):
    h5py = pytest.importorskip("h5py")
    make_cells(form)[0].write_h5ad("cells.h5ad")
    content = Path("cells.h5ad").read_bytes()
    for end in (0, 8, len(content) // 2):
        Path("cut.h5ad").write_bytes(content[:end])
        with pytest.raises(DataError, match="no AnnData file, or it is damaged"):
            load_dataset("cut.h5ad", **ROLES)
    with h5py.File("cells.h5ad", "r+") as file:
        if form is np.asarray:
            del file["X"]
            file["X"] = np.zeros((5, 9))
        else:
            file["X/indices"][3] = 10**8
    with pytest.raises(DataError, match="damaged"):
        load_dataset("cells.h5ad", **ROLES)


def test_a_missing_extra_is_named(monkeypatch):
    make_cells()[0].write_h5ad("cells.h5ad")
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(DataError, match=r"reading it takes anndata: .*pip install"):
        load_dataset("cells.h5ad", **ROLES)


def test_the_kidney_file_holds_what_anndata_reads():
    path = Path(os.environ.get("MILTOOL_DATA", ""), "Kidney_IgAN_G.h5ad")
    if not path.exists():
        pytest.skip("needs Kidney_IgAN_G.h5ad in MILTOOL_DATA")
    data, cells = load_dataset(path, bag="sampleID", label="status"), anndata.read_h5ad(path)
    by_biopsy = cells.obs.groupby("sampleID", observed=True)
    assert (len(data.ids), data.bags.n_instances, data.bags.n_features) == (634, *cells.shape)
    assert data.labels.tolist() == by_biopsy["status"].first()[list(data.ids)].tolist()
    for name, bag in zip(data.ids, data.bags, strict=True):
        np.testing.assert_array_equal(bag, cells.X[by_biopsy.indices[name]])
