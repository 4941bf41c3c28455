from qfsyncd.system.quick import overwrite


def test_overwrite_leaves_exactly_the_new_bytes(tmp_path):
    for data in (b"first\n", b"a longer one\r\n", b"short", b""):
        overwrite(tmp_path / "file", data)
        assert (tmp_path / "file").read_bytes() == data
