// Draws a step's conversation when it is opened. Users' text is only ever added as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const NO_TOOL = "(none)";
const FOLDED_AT = { system: Infinity, user: 2000, assistant: 1000, tool: 400 };
const SPEAKERS = { user: "User", assistant: "Assistant", tool: "Tool result" };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const toolName = (tool) => (tool === NO_TOOL ? "no tool" : tool);

// Long text shows its start, with a button for the rest.
function folded(text, shownAtFirst) {
  if (text.length <= shownAtFirst * 1.5) return [text];
  const [shown, more] = [document.createTextNode(`${text.slice(0, shownAtFirst)}…`), element("button")];
  more.textContent = `Show all ${text.length.toLocaleString("en")} characters`;
  more.addEventListener("click", () => {
    shown.data = text;
    more.remove();
  });
  return [shown, more];
}

// `marks` lists the calls to point out, each as a message's position and a call's within it.
function messageView(position, marks = [], speaker) {
  if (position === null) return element("p", "gap muted", "Some messages are left out");
  const [role, text, calls] = data.messages[position];
  const words = text && element("p", "", ...folded(text, FOLDED_AT[role]));
  if (words) words.dir = "auto";
  if (role === "system") {
    return element("details", "message system", element("summary", "", "Instructions"), words);
  }
  const marked = marks.filter(([message]) => message === position).map(([, call]) => call);
  const callView = ([name, input], at) => {
    const className = marked.includes(at) ? "call marked" : "call";
    return element("code", className, element("b", "", name), " ", ...folded(input, FOLDED_AT[role]));
  };
  return element(
    "div",
    `message ${role}${marked.length ? " marked" : ""}`,
    element("small", "", marked.length ? "This call" : (speaker ?? SPEAKERS[role])),
    words,
    ...calls.map(callView),
  );
}

// All that was said before the decision, and nothing that gives either pick away.
function historyView(step, marks) {
  if (step.history.length) {
    return element("div", "conversation", ...step.history.map((position) => messageView(position, marks)));
  }
  const advice = "No text was recorded for this step. Look up its trace, ";
  return element(
    "div",
    "conversation",
    element("p", "muted", advice, element("code", "", step.trace), ", or record with ",
      element("code", "", data.capture), "."),
  );
}

function replyView(step, marks) {
  if (step.reply === null) return null;
  const reply = messageView(step.reply, marks, step.redone ? "Reply, once redone" : "Reply");
  reply.classList.add("reply");
  return reply;
}

function oddsView(step) {
  const cells = step.odds.flatMap(([tool, probability]) => {
    const fill = element("i");
    fill.style.width = `${100 * probability}%`;
    const tone = tool !== step.choice && step.called.includes(tool) ? "second" : "";
    return [
      element("span", "", toolName(tool)),
      element("span", `bar ${tone}`, fill),
      element("span", "", probability.toFixed(2)),
    ];
  });
  return element("div", "odds", ...cells);
}

const fact = (name, value) => value && element("p", "muted", `${name} `, element("code", "", value));

function conversationView(step, marks) {
  const conversation = historyView(step, marks);
  conversation.append(replyView(step, marks) ?? "");
  conversation.tabIndex = 0;
  return conversation;
}

function stepView(span) {
  const step = data.steps[span];
  const facts = element(
    "div",
    "facts",
    step.choice && element("p", "muted", `Decision model, confidence ${step.confidence.toFixed(2)}`),
    oddsView(step),
    fact("Kept", step.point === "shortlist" && step.called.map(toolName).join(", ")),
    fact("Label", step.label.map(toolName).join(" or ")),
    fact("Agent", step.agent),
    fact("Outcome", step.outcome),
    fact("Trace", step.trace),
    fact("Span", span),
  );
  return element("div", "opened", conversationView(step), facts);
}

function findingView({ step, marks, trace, span }) {
  const ids = element("div", "facts", fact("Trace", trace), fact("Span", span));
  return element("div", "opened whole", conversationView(data.steps[step], marks), ids);
}

// A long conversation opens at the marked call, or else at its end.
function draw(holder) {
  const { span, finding } = holder.dataset;
  if (!(span || finding) || holder.querySelector(".opened")) return;
  holder.append(span ? stepView(span) : findingView(data.findings[finding]));
  const conversation = holder.querySelector(".conversation");
  const marked = [...conversation.querySelectorAll(".message.marked")].at(-1);
  conversation.scrollTop = marked ? marked.offsetTop - conversation.clientHeight / 3 : conversation.scrollHeight;
}

// The event does not bubble, so it is caught on its way down.
document.addEventListener("toggle", ({ target }) => draw(target), { capture: true });
document.querySelectorAll(".gravest").forEach(draw);

// A run is found by what was said and called in it, less the instructions, which all runs share.
const searched = data.messages.map(([role, text, calls]) =>
  role === "system" ? "" : [text, ...calls.flat()].map(unescaped).join(" "),
);
searchable = (run) => {
  const spans = [...run.querySelectorAll("[data-span]")].map((step) => step.dataset.span);
  const steps = spans.map((span) => data.steps[span]);
  const positions = new Set(steps.flatMap((step) => [...step.history, step.reply]));
  const tools = steps.flatMap((step) => [...step.called, step.choice]).filter((tool) => tool !== NO_TOOL);
  const texts = [...[...positions].reverse().map((at) => searched[at]), run.querySelector(".said")?.textContent];
  return { texts: [...texts, ...tools].filter(Boolean), ids: [...spans, ...steps.map((step) => step.trace)] };
};

// JSON often spells a letter such as é as an escape.
function unescaped(text) {
  return text.replace(/\\u([0-9a-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));
}
