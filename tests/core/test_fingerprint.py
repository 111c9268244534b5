import hashlib
import struct

import pytest
from support import dataset


@pytest.mark.parametrize("at_once", [1, 30, 60, 10**6])
def test_fingerprint_is_that_of_saved_models_however_its_bytes_are_joined(monkeypatch, at_once):
    monkeypatch.setattr("bmfi.core.dataset._BYTES_DIGESTED_AT_ONCE", at_once)
    data = dataset({"x": [1.5, -2, 0], "c": ["u", None, "v"]}, ["b", "a", "b"], [1, 2, 3])
    pieces = [
        b"('x', 'numeric', ())" + struct.pack("<3d", 1.5, -2, 0),
        b"('c', 'nominal', ('u', 'v'))" + struct.pack("<3i", 0, -1, 1),
        b"('y', 'nominal', ('a', 'b'))" + struct.pack("<3i", 1, 0, 1),
        struct.pack("<3d", 1, 2, 3),
    ]
    assert data.fingerprint() == hashlib.sha256(b"".join(pieces)).hexdigest()
