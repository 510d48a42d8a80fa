import tempfile
from pathlib import Path

from integrations.support import recipes
from integrations.support.environments import prepare
from tests.support import replays
from tests.support.programs import ROOT

TRACES = ROOT / "examples" / "toy_shop" / "traces.jsonl"


def test_the_recipes_shards_report_as_one_replay_does(cli, otlp, tmp_path):
    ray = prepare("ray", "--editable", ".", "ray")
    (script,) = recipes.blocks(__file__, "python")
    (tmp_path / "replay_on_ray.py").write_text(script)
    arguments = (TRACES, "--model", replays.MODEL)

    with tempfile.TemporaryDirectory() as home:  # Short, since Ray keeps its sockets there.
        # Without this file Ray asks the clouds' metadata servers where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        done = ray.run(
            *("python", tmp_path / "replay_on_ray.py", 3, tmp_path / "logs", *arguments),
            HOME=home,
            RAY_TMPDIR=home,
            RAY_ADDRESS="local",
            RAY_USAGE_STATS_ENABLED=0,
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,  # Keeps it on loopback.
            http_proxy=otlp.url,  # Anything else that it asks stays here.
            https_proxy=otlp.url,
            no_proxy="127.0.0.1,localhost",
        )

    assert done.returncode == 0, done.stderr
    logs = sorted((tmp_path / "logs").glob("*.xz"))
    assert len(logs) == 3
    cli.json("replay", *arguments, "--output", "whole.jsonl")
    together, whole = cli.json("report", *logs), cli.json("report", "whole.jsonl")
    differing = {key for key in whole if together[key] != whole[key]}
    assert differing <= {"seconds"}
