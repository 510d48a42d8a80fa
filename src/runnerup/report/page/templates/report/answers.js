// A person's answers. The browser keeps each under its span id, so that they survive a reload, a
// second tab and a report that is made again.
const answers = {
  withoutStorage: new Map(),
  unsaved: false,

  get(span) {
    if (this.withoutStorage.has(span)) return this.withoutStorage.get(span);
    try {
      return JSON.parse(localStorage.getItem(`runnerup.label.${span}`)) ?? [];
    } catch {
      return [];
    }
  },

  set(span, tools) {
    this.unsaved = true;
    try {
      if (tools.length) localStorage.setItem(`runnerup.label.${span}`, JSON.stringify(tools));
      else localStorage.removeItem(`runnerup.label.${span}`);
      this.withoutStorage.delete(span);
    } catch {
      // Storage is blocked or full, as in some mail previews.
      this.withoutStorage.set(span, tools);
    }
  },

  among(spans) {
    return [...new Set(spans)].filter((span) => this.get(span).length);
  },

  all() {
    return this.among(data.queues.flatMap((queue) => queue.spans));
  },

  // Each save holds every answer, under a name of its own: a browser would rename a second file
  // of one name, and the command that the page gives would read the first.
  get saves() {
    return this.get(data.labels_name)[0] ?? 0;
  },

  get file() {
    return `${data.labels_name}${this.saves > 1 ? `-${this.saves}` : ""}.jsonl`;
  },

  save() {
    const lines = this.all().map((span) => {
      const tools = this.get(span);
      return `${JSON.stringify({ span_id: span, expected: tools.length > 1 ? tools : tools[0] })}\n`;
    });
    if (!lines.length) return;
    this.set(data.labels_name, [this.saves + 1]);
    const link = element("a");
    link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
    link.download = this.file;
    link.click();
    this.unsaved = false;
  },
};

addEventListener("beforeunload", (event) => {
  if (answers.unsaved && answers.withoutStorage.size) event.preventDefault();
});
