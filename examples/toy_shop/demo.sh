#!/usr/bin/env bash
# runnerup's three jobs on the toy shop. `make demo` runs it from the root of a clone.
set -euo pipefail

shop=examples/toy_shop
module=examples.toy_shop.langchain_agent
out=build/demo
rm -rf "$out"
# The first call comes at once, and on a slow machine it would outrun the loading of the model.
export RUNNERUP_TIMEOUT=10

say() { printf '\n%s\n' "$@"; }
show_and_run() {
    printf '$'
    for word; do [[ $word == *' '* ]] && printf ' "%s"' "$word" || printf ' %s' "$word"; done
    echo
    env "$@" 2>&1 | grep -v -e '^$' -e 'scripted stand-in'
}

echo "A toy shop, whose chat model and reviewer are scripts. They show the mechanics, and no more."

say "== See: which calls in these recorded traces look wrong? =="
show_and_run runnerup replay $shop/traces.jsonl --output $out/seen.jsonl.xz
show_and_run runnerup report $out/seen.jsonl.xz --html $out/report.html

say "== Correct: hold a wrong write before it runs =="
show_and_run RUNNERUP_REVIEW=hold RUNNERUP_REVIEWER=python:examples.toy_shop.stand_in_reviewer:review \
    runnerup run python -m $module "Cancel order 1001, but keep 1002"

say "== Correct: redo a wrong choice of tool. The shop is a sandbox, so buying may be forced. =="
show_and_run RUNNERUP_MODE=verify RUNNERUP_ALLOW_FORCE=buy_product \
    runnerup run python -m $module "I'll take the red kite"

say "== Keep: rewording a tool's description passes, and swapping two fails =="
check=(runnerup check $shop/check.csv --agent $module:answer --baseline $shop/baseline.json)
show_and_run TOY_SHOP_EDIT=reword "${check[@]}"
show_and_run TOY_SHOP_EDIT=swap "${check[@]}" || [[ $? == 1 ]]

say "Now open $out/report.html in a browser."
