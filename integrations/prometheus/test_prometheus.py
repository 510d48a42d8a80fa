import json
import shutil
import subprocess
from pathlib import Path

import pytest

from integrations.support import recipes
from integrations.support.processes import HOST, eventually, free_port, request, serving
from tests.support.loopback import Response
from tests.support.programs import ROOT, logged_spans

ALERTS = Path(__file__).with_name("alerts.yml")


class Agent:
    def __init__(self, url, metrics_port, decisions, log):
        self.url, self.metrics_port, self.decisions, self.log = url, metrics_port, decisions, log
        self.decided = 0

    def make_four_decisions(self):
        self.decisions.handler = None
        self.decisions.answer({"buy_product": 0.84}, confidence=0.81)
        self._ask("I want to buy the robot kit", steps=2)  # Forced, then blocked and disagreed.
        self.decisions.answer({None: 0.58}, confidence=0.5)
        self._ask("Good morning!", steps=1)  # Below the threshold, and agreed.
        self.decisions.handler = lambda _: Response({}, status=500)
        self._ask("Good morning!", steps=1)

    def _ask(self, message, steps):
        request("POST", self.url, body=message)
        self.decided += steps
        eventually(lambda: self.log.exists() and len(logged_spans(self.log)) == self.decided)


@pytest.fixture(params=["runnerup run", "opentelemetry-instrument"])
def agent(request, shop, decisions, tmp_path):
    launcher, *arguments = request.param.split()
    port, metrics_port, log = free_port(), free_port(), tmp_path / "decisions.jsonl"
    with serving(
        *(shop.program(launcher), *arguments, shop.python),
        *("-m", "integrations.shop_server", port),
        ready_at=f"http://{HOST}:{port}",
        folder=tmp_path,
        PYTHONPATH=ROOT,
        RUNNERUP_MODE="gate",
        RUNNERUP_ALLOW_FORCE="*",
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=20,
        RUNNERUP_LOG=log,
        **recipes.exported(__file__, replacing={"9464": metrics_port}),
    ):
        agent = Agent(f"http://{HOST}:{port}", metrics_port, decisions, log)
        agent.make_four_decisions()  # So that every series is in the first scrape.
        yield agent


@pytest.fixture
def query(agent, tmp_path_factory):
    """Asks a Prometheus that scrapes the agent. Gives the values by their `outcome`, if any."""
    assert shutil.which("prometheus"), "Prometheus is missing: apt-get install prometheus"
    folder, address = tmp_path_factory.mktemp("prometheus"), f"{HOST}:{free_port()}"
    settings = Path(__file__).with_name("prometheus.yml").read_text()
    settings = settings.replace("9464", str(agent.metrics_port)).replace("15s", "1s")
    (folder / "prometheus.yml").write_text(settings)
    # With no wait, and for eight decisions. The rest is as the recipe has it.
    rules = ALERTS.read_text().replace("for: 15m", "for: 0s").replace(">= 20", ">= 2")
    (folder / ALERTS.name).write_text(rules.replace("    rules:", "    interval: 1s\n    rules:"))

    def ask(expression):
        reply = request("GET", f"http://{address}/api/v1/query", fields={"query": expression})
        rows = reply.json()["data"]["result"]
        return {row["metric"].get("outcome"): float(row["value"][1]) for row in rows}

    with serving(
        *("prometheus", "--config.file", "prometheus.yml", "--web.listen-address", address),
        *("--storage.tsdb.path", folder / "data"),
        ready_at=f"http://{address}/-/ready",
        folder=folder,
    ):
        yield ask


def test_the_recipes_queries_give_the_right_figures(agent, query):
    def wait_for_count(count):
        eventually(lambda: query("sum(tool_selection_decisions_total)") == {None: count})

    wait_for_count(4)
    agent.make_four_decisions()
    wait_for_count(8)

    rates, *figures = map(query, recipes.blocks(__file__, "promql"))

    assert rates.keys() == {"forced", "blocked", "below_threshold", "error"}
    assert min(rates.values()) == pytest.approx(max(rates.values()))
    failed, agreement, unsure, seconds, tokens, suspicious = (figure[None] for figure in figures)
    assert (failed, agreement, unsure, tokens) == pytest.approx((1 / 4, 1 / 2, 1 / 3, 120))
    assert 0 < seconds <= 10
    assert suspicious == pytest.approx(1 / 2)
    eventually(lambda: query('ALERTS{alertname="SuspiciousToolCalls", alertstate="firing"}'))


@pytest.mark.parametrize(
    ("calls", "suspicious", "minutes", "fires"),
    [(10, 3, 60, True), (10, 1, 60, False), (0.2, 0.2, 90, False), (10, 3, 10, False)],
    ids=["many", "few", "little traffic", "not for long"],
)
def test_when_the_alert_fires(tmp_path, calls, suspicious, minutes, fires):
    """`calls` and `suspicious` are per minute."""
    per_minute = {'count{job="agent"}': calls, 'bucket{job="agent", le="0.1"}': suspicious}
    case = {
        "input_series": [
            {"series": f"tool_selection_called_probability_{name}", "values": f"0+{rate}x90"}
            for name, rate in per_minute.items()
        ],
        "promql_expr_test": [
            {
                "expr": 'count(ALERTS{alertstate="firing"}) or vector(0)',
                "eval_time": f"{minutes}m",
                "exp_samples": [{"labels": "{}", "value": int(fires)}],
            }
        ],
    }
    tests = {"rule_files": [str(ALERTS)], "tests": [{"interval": "1m", **case}]}
    (path := tmp_path / "tests.yml").write_text(json.dumps(tests))

    done = subprocess.run(["promtool", "test", "rules", path], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
