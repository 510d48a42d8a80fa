// The labelling dialog: one step at a time, with both picks hidden until it is answered.
(() => {
  const dialog = document.getElementById("labeller");
  if (!dialog) return;
  const part = (name) => dialog.querySelector(`[data-part=${name}]`);
  const MOST_KEYS = 9;
  let queue;
  let position; // One past the last step is the closing screen.
  let ticked = null; // The tools chosen so far, while several are being chosen.
  let changes = []; // Each answer given since the dialog opened, as its step and what it replaced.

  const span = () => queue.spans[position];
  const step = () => data.steps[span()];
  const labels = (count) => `${count.toLocaleString("en")} label${count === 1 ? "" : "s"}`;

  function showProgress() {
    const count = answers.all().length;
    for (const button of document.querySelectorAll("[data-action=save]")) {
      button.disabled = !count;
      button.textContent = count ? `Save ${labels(count)}` : "Save labels";
    }
    document.querySelectorAll("[data-queue]").forEach((row, index) => {
      const { spans } = data.queues[index];
      const done = answers.among(spans).length;
      row.querySelector(".bar i").style.width = `${(100 * done) / spans.length}%`;
      row.querySelector("output").textContent = `${done} of ${spans.length}`;
      row.querySelector("button").textContent = done ? "Continue" : "Start";
    });
    for (const name of document.querySelectorAll("[data-file]")) name.textContent = answers.file;
    part("no-storage").hidden = !answers.withoutStorage.size;
  }

  function showOptions() {
    const words = part("search").value.trim().toLowerCase();
    const chosen = ticked ?? answers.get(span());
    let number = 0;
    const buttons = data.toolsets[step().tools]
      .filter(([tool]) => toolName(tool).toLowerCase().includes(words))
      .map(([tool, description]) => {
        const key = tool === NO_TOOL ? "0" : ++number <= MOST_KEYS ? `${number}` : "";
        const text = element("span", "", element("b", "", toolName(tool)), element("small", "", description));
        const button = element("button", "option", element("kbd", "", key), text);
        button.dataset.key = key;
        button.title = description;
        button.setAttribute("aria-pressed", chosen.includes(tool));
        button.addEventListener("click", () => choose(tool));
        return button;
      });
    part("options").replaceChildren(...buttons);
  }

  function picksView(answer) {
    const line = (who, tools) => {
      const right = tools.some((tool) => answer.includes(tool));
      const pick = `${tools.map(toolName).join(", ")} ${right ? "✓" : "✗"}`;
      return element("p", "", `${who} `, element("b", right ? "good" : "bad", pick));
    };
    return [line("The chat model called", step().called), line("The decision model picked", [step().choice])];
  }

  function show() {
    showProgress();
    const finished = position === queue.spans.length;
    const answer = finished || ticked ? [] : answers.get(span());
    const done = answers.among(queue.spans).length;
    part("count").textContent = finished ? "" : `${position + 1} of ${queue.spans.length}`;
    part("progress").style.width = `${(100 * done) / queue.spans.length}%`;
    part("total").textContent = `You have labelled ${done} of ${queue.spans.length}`;
    part("finished").hidden = !finished;
    part("work").hidden = part("several").hidden = part("next").hidden = finished;
    part("back").disabled = !position;
    part("undo").disabled = !changes.length;
    part("several").setAttribute("aria-pressed", Boolean(ticked));
    part("next").textContent = ticked ? "Done" : answer.length ? "Next" : "Skip";
    part("next").classList.toggle("primary", Boolean(ticked || answer.length));
    if (finished) return part("finished").focus();

    const said = historyView(step());
    if (answer.length) said.append(replyView(step()) ?? "");
    part("history").replaceChildren(said);
    part("picks").replaceChildren(...(answer.length ? picksView(answer) : []));
    part("search").hidden = data.toolsets[step().tools].length <= MOST_KEYS;
    part("search").value = "";
    showOptions();
    part("history").scrollTop = part("history").scrollHeight;
    if (!ticked) part("options").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
    part("history").focus({ preventScroll: true });
  }

  function record(tools) {
    const before = answers.get(span());
    if (JSON.stringify(before) !== JSON.stringify(tools)) changes.push({ position, before });
    answers.set(span(), tools);
  }

  function choose(tool) {
    if (!ticked) record([tool]);
    else ticked = ticked.includes(tool) ? ticked.filter((other) => other !== tool) : [...ticked, tool];
    show();
  }

  function move(to) {
    position = Math.min(Math.max(to, 0), queue.spans.length);
    ticked = null;
    part("options").scrollTop = part("work").scrollTop = 0;
    show();
  }

  const actions = {
    start(button) {
      queue = data.queues[button.closest("[data-queue]").dataset.queue];
      part("title").textContent = queue.title;
      changes = [];
      history.pushState({ labelling: true }, ""); // So that a phone's Back closes the dialog.
      dialog.showModal();
      const next = queue.spans.findIndex((one) => !answers.get(one).length);
      move(next < 0 ? queue.spans.length : next);
    },
    next() {
      if (!ticked) return move(position + 1);
      record(ticked);
      move(position);
    },
    back: () => move(position - 1),
    several() {
      ticked = ticked ? null : answers.get(span());
      show();
    },
    undo() {
      const last = changes.pop();
      if (!last) return;
      answers.set(queue.spans[last.position], last.before);
      move(last.position);
    },
    save() {
      answers.save();
      showProgress();
    },
    close: () => dialog.close(),
  };

  function actionOf({ key, target }) {
    const first = (selector) => () => part("options").querySelector(selector)?.click();
    if (target === part("search")) return { Enter: first("button"), Escape: show }[key];
    const anywhere = { ArrowLeft: actions.back, Backspace: actions.undo, s: actions.save };
    if (position === queue.spans.length) return anywhere[key];
    if (/^\d$/.test(key)) return first(`[data-key="${key}"]`);
    // Enter never skips a step, and on a button it presses that button.
    const mayGoOn = (ticked || answers.get(span()).length) && !target.closest("button, summary");
    return {
      ...anywhere,
      Enter: mayGoOn && actions.next,
      ArrowRight: actions.next,
      m: actions.several,
      "/": () => part("search").focus(),
    }[key];
  }

  document.addEventListener("keydown", (event) => {
    if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action();
  });
  for (const button of document.querySelectorAll("[data-action]")) {
    button.addEventListener("click", () => actions[button.dataset.action](button));
  }
  // The second half of a double click would land on the next step, and skip or answer it.
  dialog.addEventListener(
    "click",
    (event) => event.detail > 1 && event.target !== part("back") && event.stopPropagation(),
    { capture: true },
  );
  dialog.addEventListener("close", () => history.state?.labelling && !dialog.open && history.back());
  addEventListener("popstate", () => dialog.close());
  part("search").addEventListener("input", showOptions);
  addEventListener("storage", showProgress);
  document.getElementById("label").hidden = false;
  showProgress();
})();
