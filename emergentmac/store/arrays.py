"""Per-episode test results, as NumPy arrays."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from emergentmac.store.files import FORMAT, Document, read_document, write_bytes


def write_episodes(path: Path, episodes: Mapping[str, Mapping[str, Any]]) -> None:
    """One array per protocol and KPI, named `protocol/kpi`."""
    arrays = {f"{protocol}/{kpi}": values for protocol, kpis in episodes.items() for kpi, values in kpis.items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, format=FORMAT, **arrays)
    write_bytes(path, buffer.getbuffer())


def read_episodes(path: Path, kpi: str) -> dict[str, np.ndarray]:
    """One KPI of every protocol that has it."""

    def parse(content: bytes) -> Document:
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        names = (name for name in arrays if name.endswith(f"/{kpi}"))
        return {"format": int(arrays["format"])} | {name.rpartition("/")[0]: arrays[name] for name in names}

    return read_document(path, parse)
