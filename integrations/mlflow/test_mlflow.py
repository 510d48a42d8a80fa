from integrations.mlflow.conftest import OFFLINE
from integrations.support import recipes


def test_mlflows_client_reads_the_decisions_back(mlflow, url, shop, decisions, tmp_path):
    decisions.answer({"buy_product": 0.84, "search_products": 0.1}, confidence=0.81)
    done = shop.run(
        *("runnerup", "run", "python"),
        *("-m", "examples.toy_shop.langchain_agent", "I want to buy the robot kit"),
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=20,
        OTEL_EXPORTER_OTLP_TIMEOUT=60,
        **recipes.exported(__file__, replacing={"http://127.0.0.1:5000": url}),
    )
    assert done.returncode == 0, done.stderr

    (reader,) = recipes.blocks(__file__, "python")
    read = mlflow.run("python", "-c", reader, cwd=tmp_path, MLFLOW_TRACKING_URI=url, **OFFLINE)

    assert sorted(read.stdout.splitlines()) == [
        "buy_product 0.81 search_products ['(none)']",
        "buy_product 0.81 search_products ['search_products']",
    ], done.stderr + read.stderr
