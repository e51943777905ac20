"""A job's folder of results: a Parquet file for each run of rows."""

import os
import re
import uuid
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from linnet.errors import FileError, InvalidArgumentError

_PART = re.compile(r"part-(\d{8})\.parquet")
_UNFINISHED = re.compile(r"\.part-\d{8}\.[0-9a-f]{32}\.unfinished")
_FINGERPRINT = b"linnet.fingerprint"


class Parts:
    """`place` is a folder that every node can reach, or a URI that PyArrow knows."""

    def __init__(self, place: str) -> None:
        self.place = place
        if "://" in place:
            self._filesystem, self._folder = pyarrow.fs.FileSystem.from_uri(place)
        else:
            self._filesystem, self._folder = pyarrow.fs.LocalFileSystem(), os.path.abspath(place)
        try:
            self._filesystem.create_dir(self._folder)
        except OSError as error:
            raise FileError(f"cannot make the folder {place}: {error}") from None

    def path(self, index: int) -> str:
        return f"{self._folder}/part-{index:08d}.parquet"

    def _names(self) -> list[str]:
        listing = self._filesystem.get_file_info(pyarrow.fs.FileSelector(self._folder))
        return [entry.base_name for entry in listing]

    def indices(self) -> set[int]:
        return {int(match[1]) for match in map(_PART.fullmatch, self._names()) if match}

    def mismatch(self) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"{self.place} holds results for other rows or settings; give this job its own folder"
        )

    def has(self, index: int, fingerprint: bytes) -> bool:
        """A file that a power cut has left short counts as missing."""
        try:
            schema = pq.read_schema(self.path(index), filesystem=self._filesystem)
        except (FileNotFoundError, pa.ArrowInvalid):
            return False
        if (schema.metadata or {}).get(_FINGERPRINT) != fingerprint:
            raise self.mismatch()
        return True

    def read(self, indices: Iterable[int]) -> pa.Table:
        tables = []
        for index in indices:
            with self._filesystem.open_input_file(self.path(index)) as file:
                tables.append(pq.read_table(file).replace_schema_metadata())
        return pa.concat_tables(tables, promote_options="permissive")

    def write(self, index: int, fingerprint: bytes, table: pa.Table) -> None:
        unfinished = f"{self._folder}/.part-{index:08d}.{uuid.uuid4().hex}.unfinished"
        marked = table.replace_schema_metadata({_FINGERPRINT: fingerprint})
        pq.write_table(marked, unfinished, filesystem=self._filesystem)
        self._filesystem.move(unfinished, self.path(index))

    def remove_unfinished(self) -> None:
        """Those of actors that died while they wrote."""
        for name in filter(_UNFINISHED.fullmatch, self._names()):
            self._filesystem.delete_file(f"{self._folder}/{name}")
