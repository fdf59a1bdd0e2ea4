import errno
import os

import pytest
import torch

from emergentmac.store.files import StoreError, read_json, read_yaml, write_bytes, write_csv, write_json, write_yaml
from emergentmac.store.tensors import read_tensors, write_tensors


@pytest.mark.parametrize(("write", "read"), [(write_json, read_json), (write_yaml, read_yaml)])
def test_documents_come_back_as_they_were(tmp_path, write, read):
    document = {"lr": 1e-9, "init": "${oc.env:HOME} é", "prior": "none", "switch": "off", "L_SDU": None}
    write(tmp_path / "file", document)
    assert read(tmp_path / "file") == document


def test_json_is_strict(tmp_path):
    with pytest.raises(ValueError, match="JSON compliant"):
        write_json(tmp_path / "file", {"mean": float("nan")})


def test_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_bytes(tmp_path / "file", b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="No space left"):
        write_bytes(tmp_path / "file", b"later")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_csv_has_every_column_and_keeps_text_as_text(tmp_path):
    write_csv(tmp_path / "file", [{"name": "=1+1", "gain": -1.5}, {"name": "a,b", "loss": None}])
    assert (tmp_path / "file").read_text() == 'name,gain,loss\n\'=1+1,-1.5,\n"a,b",,\n'


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_loading_runs_no_code(tmp_path):
    made = tmp_path / "made"
    write_tensors(tmp_path / "file.pt", "protocol", {"weights": MakesFolder(made)})
    (tmp_path / "file.yaml").write_text(f"format: 1\nU: !!python/object/apply:os.mkdir [{made}]\n")
    with pytest.raises(StoreError, match="not written by emergentmac"):
        read_tensors(tmp_path / "file.pt", "protocol", "")
    with pytest.raises(StoreError, match="not written by emergentmac"):
        read_yaml(tmp_path / "file.yaml")
    assert not made.exists()


def test_one_flipped_bit_in_a_tensor_is_noticed(tmp_path):
    path, weights = tmp_path / "file", torch.arange(10_000)
    write_tensors(path, "protocol", {"weights": weights})
    assert torch.equal(read_tensors(path, "protocol", "")["weights"], weights)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(StoreError, match="damaged"):
        read_tensors(path, "protocol", "")
