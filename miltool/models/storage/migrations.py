"""Reads the model files of earlier releases as if they were of today's format.

A file of format 1 is a skops archive. It names each class by its module of that time, and only
the class's own name counts.
"""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy.sparse import load_npz

from miltool.core.familiarity import Familiarity
from miltool.models.storage.format_detection import SCHEMA
from miltool.models.storage.packing import Packer
from miltool.models.storage.trust import UntrustedError, stored_name


def upgraded_contents(contents: dict[str, Any]) -> dict[str, Any]:
    """Bring what a file holds beside its estimator into today's form."""
    contents = contents | {"seen": _upgraded_record(contents.get("seen", {}))}
    if "familiarity" in (trust := contents.get("uncertainty") or {}):
        model = contents["model"]
        model._familiarity = _upgraded_familiarity(trust["familiarity"], model)
        pooled = {"errors": [trust["errors"]], "units": [trust["units"]], "classes": ()}
        contents["uncertainty"] = pooled | {"all_units": trust["units"]}
    return contents


def _upgraded_familiarity(parts: dict[str, Any], model: Any) -> Familiarity:
    """The third release kept it with the uncertainty. Its landmarks were bags, and it knew nothing
    of blank features."""
    features = enumerate(model.cleaner_.features or ())
    return Familiarity(
        **{name: parts[name] for name in ("centre", "scale", "low", "high")},
        landmarks=parts["known"],
        limits=np.append(parts["limits"], np.inf),
        blank=np.ones(model.n_features_in_),
        categories={
            at: np.arange(len(one.categories), dtype=float)
            for at, one in features
            if one.categories
        },
    )


def _upgraded_record(seen: dict[str, Any]) -> dict[str, Any]:
    """Rename what the second and third releases recorded of the training bags.

    They hashed the first rows as float32. Bags that this did not tell apart prove nothing.
    """
    if "bags" not in seen:
        return seen
    kinds = (
        np.unique(seen[kind], return_counts=True) for kind in ("bags", "files") if kind in seen
    )
    first_rows = np.concatenate([hashes[counts == 1] for hashes, counts in kinds])
    return {"n_bags": len(seen["bags"]), "first_rows": first_rows, "groups": seen["groups"]}


class Format1(Packer):
    def __init__(self, archive: ZipFile) -> None:
        super().__init__()
        self._archive = archive
        self._references: dict[int, Any] = {}

    def document(self) -> dict[str, Any]:
        parts = dict(self._node(json.loads(self._archive.read(SCHEMA)))["dict"][0])
        parts.pop("labels", None)  # a list of the classes, which the estimator has too
        return {
            "format": parts["format"],
            "versions": dict(parts["versions"]["dict"][0]) if "versions" in parts else {},
            "contents": {"dict": [list(map(list, parts.items()))]},
            "objects": self.objects,
        }

    def _node(self, node: dict[str, Any]) -> Any:
        content: Any = node.get("content")
        name = stored_name(node.get("__module__", ""), node.get("__class__", ""))
        match loader := node["__loader__"].removesuffix("Node"):
            case "Json":
                return self.pack(json.loads(content))
            case "List":
                return [self._node(item) for item in content]
            case "Tuple" | "Set":
                return {loader.lower(): [[self._node(item) for item in content]]}
            case "Dict":
                kinds = [kind.get("__class__") for kind in node["key_types"]["content"]]
                pairs = [
                    [key if kind in ("str", "str_") else json.loads(key), self._node(item)]
                    for (key, item), kind in zip(content.items(), kinds, strict=True)
                ]
                return {"dict": [pairs]}
            case "NdArray":
                return self._ndarray(node)
            case "MaskedArray":
                return {"masked": [self._node(content["data"]), self._node(content["mask"])]}
            case "SparseMatrix":
                return self.pack(load_npz(self._file(node)))
            case "Slice":
                return self.tagged("slice", content["start"], content["stop"], content["step"])
            case "DType" | "RandomState":
                return {"dtype" if loader == "DType" else loader: [self._node(content)]}
            case "RandomGenerator":
                return {"Generator": [self._node(content["bit_generator"])]}
            case "Type" | "Function":
                return {"named": [name]}
            case "Loss":
                return None
            case "ConstructorFromReduce" if name == "miltool:Bags":
                return {"Bags": [self._node(item) for item in content["content"]]}
            case "Object" | "Tree" | "Cached":
                return self._entry(node, name)
        raise UntrustedError(name)

    def _entry(self, node: dict[str, Any], name: str) -> Any:
        if (key := node["__id__"]) not in self._references:
            entry = {"class": name}
            self._references[key] = {"object": [len(self.objects)]}
            self.objects.append(entry)
            if "__reduce__" in node:
                entry["items"] = self._node(node["__reduce__"]["args"])
            if "content" in node:
                entry["state"] = self._node(node["content"])
        return self._references[key]

    def _ndarray(self, node: dict[str, Any]) -> Any:
        if node["type"] == "numpy":
            array = np.load(self._file(node), allow_pickle=False)
            return self.pack(array if array.ndim or node["__class__"] == "ndarray" else array[()])
        items = [self._node(item) for item in node["content"]]
        for _ in node["shape"]["content"][1:]:
            items = [item for row in items for item in row]
        return {"objects": [items, self._node(node["shape"])]}

    def _file(self, node: dict[str, Any]) -> io.BytesIO:
        return io.BytesIO(self._archive.read(node["file"]))
