#!/usr/bin/env bash
# runnerup's whole path on the toy shop. `make demo` runs it from the root of a clone.
set -euo pipefail

shop=examples/toy_shop
agent="python -m examples.toy_shop.langchain_agent"
out=build/demo
rm -rf "$out"
# The shop is a sandbox, so its two tools that write may be forced.
export RUNNERUP_ALLOW_FORCE=buy_product,cancel_order

heading() { printf '\n\n== %s ==\n' "$1"; }
show_and_run() { printf '$ %s\n' "$*"; env "$@"; }

heading "1. Watch an agent choose"
show_and_run runnerup run $agent

heading "2. Replay traces that were recorded without runnerup, and find the suspicious calls"
show_and_run runnerup replay $shop/traces.jsonl --output $out/replayed.jsonl
show_and_run runnerup report $out/replayed.jsonl

heading "3. Teach the decision model, from examples that a chat model wrote"
show_and_run runnerup fit $shop/cases.jsonl --output $out/shop.json
model=RUNNERUP_MODEL=local:$out/shop.json

heading "4. Observe 100 labelled messages, and read the verdict"
show_and_run $model RUNNERUP_LOG=$out/decisions.jsonl RUNNERUP_CAPTURE_CONTENT=log \
    runnerup run --quiet $agent --all
show_and_run runnerup report $out/decisions.jsonl --labels $shop/messages.csv --html $out/report.html

heading "5. Verify: redo the calls that contradict a confident pick"
# The first call comes at once, and on a slow machine it would outrun the loading of the model.
show_and_run $model RUNNERUP_MODE=verify RUNNERUP_TIMEOUT=10 runnerup run $agent

printf '\nNow open %s in a browser.\n' "$out/report.html"
