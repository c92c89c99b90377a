"""Convert a model file of format 1 to the document and arrays that later formats hold.

Such a file is a zip archive written by the library skops, which is not needed to read it. Its
schema.json is a tree of *nodes*, each of which names the skops loader for its value. `stored_name`
names a class by its package alone, as in "miltool:Bags", so it does not matter if the class has
since moved to another module.

Later formats hold values in *packed* form, which is JSON. `Packer.pack` leaves plain values and
lists as they are, and writes any other value as `{tag: [parts]}`, which `Packer.tagged` builds; a
dict becomes `{"dict": [pairs]}`. An object is an index into the table `self.objects`. The values of
arrays are appended to a few long arrays, the *pools*.
"""

import io
import json
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy.sparse import load_npz

from miltool.models.storage.allowlist import DisallowedTypeError, stored_name
from miltool.models.storage.format_detection import FORMAT1_DOCUMENT_NAME
from miltool.models.storage.packing import Packer


class Format1Converter(Packer):
    """A `Packer` that packs the nodes of a skops archive, without building the objects in them."""

    def __init__(self, archive: ZipFile) -> None:
        super().__init__()
        self._archive = archive
        self._references: dict[int, Any] = {}  # by skops' id of each object converted so far

    def convert(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the file's document, and the pools of arrays that it refers to."""
        root = json.loads(self._archive.read(FORMAT1_DOCUMENT_NAME))
        contents = dict(self._convert(root)["dict"][0])
        contents.pop("labels", None)  # a list of the classes, which the estimator has too
        return {
            "format": contents["format"],
            "versions": dict(contents["versions"]["dict"][0]) if "versions" in contents else {},
            "contents": {"dict": [list(map(list, contents.items()))]},
            "objects": self.objects,
        }, self.pools()

    def _convert(self, node: dict[str, Any]) -> Any:
        """Return the packed form of a node's value."""
        content: Any = node.get("content")
        name = stored_name(node.get("__module__", ""), node.get("__class__", ""))
        loader = node["__loader__"].removesuffix("Node")
        match loader:
            case "Json":
                return self.pack(json.loads(content))
            case "List":
                return [self._convert(item) for item in content]
            case "Tuple" | "Set":
                return {loader.lower(): [[self._convert(item) for item in content]]}
            case "Dict":
                key_types = [key_type.get("__class__") for key_type in node["key_types"]["content"]]
                pairs = [
                    [key if key_type in ("str", "str_") else json.loads(key), self._convert(item)]
                    for (key, item), key_type in zip(content.items(), key_types, strict=True)
                ]
                return {"dict": [pairs]}
            case "NdArray":
                return self._convert_array(node)
            case "MaskedArray":
                return {"masked": [self._convert(content["data"]), self._convert(content["mask"])]}
            case "SparseMatrix":
                return self.pack(load_npz(self._open_member(node)))
            case "Slice":
                return self.tagged("slice", content["start"], content["stop"], content["step"])
            case "DType" | "RandomState":
                return {"dtype" if loader == "DType" else loader: [self._convert(content)]}
            case "RandomGenerator":
                return {"Generator": [self._convert(content["bit_generator"])]}
            case "Type" | "Function":
                return {"named": [name]}  # a class or function, stored by its name
            case "Loss":  # a compiled loss of scikit-learn, which only fitting needs
                return None
            case "ConstructorFromReduce" if name == "miltool:Bags":
                return {"Bags": [self._convert(item) for item in content["content"]]}
            case "Object" | "Tree" | "Cached":
                return self._convert_object(node, name)
        raise DisallowedTypeError(name)

    def _convert_object(self, node: dict[str, Any], class_name: str) -> Any:
        """Add an object to the table of objects unless it is there, and return its reference."""
        object_id = node["__id__"]
        if object_id not in self._references:
            entry = {"class": class_name}
            self._references[object_id] = {"object": [len(self.objects)]}
            self.objects.append(entry)
            if "__reduce__" in node:
                entry["items"] = self._convert(node["__reduce__"]["args"])
            if "content" in node:
                entry["state"] = self._convert(node["content"])
        return self._references[object_id]

    def _convert_array(self, node: dict[str, Any]) -> Any:
        """Pack an array or NumPy scalar from a .npy member, or an object array from its lists."""
        if node["type"] == "numpy":
            array = np.load(self._open_member(node), allow_pickle=False)
            return self.pack(array if array.ndim or node["__class__"] == "ndarray" else array[()])
        items = [self._convert(item) for item in node["content"]]
        for _ in node["shape"]["content"][1:]:
            items = [item for row in items for item in row]
        return {"objects": [items, self._convert(node["shape"])]}  # an array of dtype object

    def _open_member(self, node: dict[str, Any]) -> io.BytesIO:
        return io.BytesIO(self._archive.read(node["file"]))
