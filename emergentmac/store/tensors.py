"""Checkpoints, protocols and per-episode results: the files that hold arrays."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from emergentmac.store.files import FORMAT, Document, StoreError, read_document, write_bytes


def write_tensors(path: Path, kind: str, document: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save({"format": FORMAT, "kind": kind, **document}, buffer)
    write_bytes(path, buffer.getbuffer())


def read_tensors(path: Path, kind: str, fix: str) -> Document:
    """Load tensors and plain values onto the CPU. Nothing in the file is run."""
    document = read_document(path, _parse, fix)
    if document.pop("kind", None) != kind:
        raise StoreError(f"{path} is not a {kind} of emergentmac. {fix}")
    return document


def _parse(content: bytes) -> Any:
    if zipfile.ZipFile(io.BytesIO(content)).testzip():  # torch does not verify its own checksums
        raise zipfile.BadZipFile
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


def write_episodes(path: Path, episodes: Mapping[str, Mapping[str, Any]]) -> None:
    """One array per protocol and KPI, named `protocol/kpi`."""
    arrays = {f"{protocol}/{kpi}": values for protocol, kpis in episodes.items() for kpi, values in kpis.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, format=FORMAT, **arrays)
    write_bytes(path, buffer.getbuffer())
