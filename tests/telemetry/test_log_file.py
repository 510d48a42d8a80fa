import stat

import pytest

from runnerup.telemetry import log_file


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o666, 0o600), (0o640, 0o640)])
def test_a_log_that_all_can_read_becomes_private(tmp_path, before, after):
    log = tmp_path / "log.jsonl"
    log.write_bytes(b"old\n")
    log.chmod(before)

    log_file.append(str(log), b"new\n")

    assert (log.read_bytes(), stat.S_IMODE(log.stat().st_mode)) == (b"old\nnew\n", after)
