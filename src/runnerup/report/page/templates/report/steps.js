// Draws a step's conversation when it is opened. Users' text is only ever added as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const NO_TOOL = "(none)";
const SPEAKERS = { user: "User", assistant: "Assistant", tool: "Tool result" };

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const toolName = (tool) => (tool === NO_TOOL ? "no tool" : tool);

function messageView(position, speaker) {
  if (position === null) return element("p", "gap muted", "Some messages are left out");
  const [role, text, calls] = data.messages[position];
  const words = text && element("p", "", text);
  if (words) words.dir = "auto";
  if (role === "system") {
    return element("details", "message system", element("summary", "", "Instructions"), words);
  }
  return element(
    "div",
    `message ${role}`,
    element("small", "", speaker ?? SPEAKERS[role]),
    words,
    ...calls.map(([name, input]) => element("code", "call", element("b", "", name), " ", input)),
  );
}

// All that was said before the decision, and nothing that gives either pick away.
function historyView(step) {
  if (step.history.length) {
    return element("div", "conversation", ...step.history.map((position) => messageView(position)));
  }
  const advice = "No text was recorded for this step. Look up its trace, ";
  return element(
    "div",
    "conversation",
    element("p", "muted", advice, element("code", "", step.trace), ", or record with ",
      element("code", "", "RUNNERUP_CAPTURE_CONTENT=log"), "."),
  );
}

function replyView(step) {
  if (step.reply === null) return null;
  const reply = messageView(step.reply, step.redone ? "Reply, once redone" : "Reply");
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

function stepView(span) {
  const step = data.steps[span];
  const conversation = historyView(step);
  conversation.append(replyView(step) ?? "");
  const fact = (name, value) => element("p", "muted", `${name} `, element("code", "", value));
  const facts = element(
    "div",
    "facts",
    step.choice && element("p", "muted", `Decision model, confidence ${step.confidence.toFixed(2)}`),
    oddsView(step),
    fact("Outcome", step.outcome),
    fact("Trace", step.trace),
    fact("Span", span),
  );
  return element("div", "opened", conversation, facts);
}

// The event does not bubble, so it is caught on its way down.
document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target.dataset.span && target.children.length === 1) {
      target.append(stepView(target.dataset.span));
    }
  },
  { capture: true },
);
