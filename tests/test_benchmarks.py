"""The report's benchmark writes its log with private code, which nothing else would keep true."""

from benchmarks.report import run


def test_the_made_up_log_is_read_whole(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "SHAPES", 10)

    run.write_inputs(tmp_path, 30)

    assert cli.json("report", "log.jsonl", "--labels", "labels.csv")["decisions"] == 30
