// What a search looks through: `texts` for any part of them, and `ids` for a whole one.
let searchable = (item) => ({ texts: [item.textContent], ids: [] });

// A form.filters narrows the children of the element that its data-list names: by a search, and by
// each menu, whose value must be a word in the child's data attribute of the menu's name.
for (const form of document.querySelectorAll("form.filters")) {
  const list = document.getElementById(form.dataset.list);
  const items = [...list.children];
  const [search, output] = ["input", "output"].map((tag) => form.querySelector(tag));
  const menus = [...form.querySelectorAll("select")];
  const pageSize = 25;
  const more = document.createElement("button");
  more.textContent = "Show more";
  list.after(more);
  let limit = pageSize;

  const lowered = new Map(); // Many items share a text.
  const holds = (text, word) =>
    (lowered.get(text) ?? lowered.set(text, text.toLowerCase()).get(text)).includes(word);
  let contents;
  const isFound = (index, words) => {
    const { texts, ids } = (contents ??= items.map(searchable))[index];
    return words.every((word) => ids.includes(word) || texts.some((text) => holds(text, word)));
  };

  // A match may lie in text that is not shown until the item is opened.
  const showMatch = (item, index, word) => {
    if (holds(item.textContent, word)) return;
    const text = contents[index].texts.find((each) => holds(each, word));
    if (!text) return;
    const at = lowered.get(text).indexOf(word);
    const [line, mark] = ["p", "mark"].map((tag) => document.createElement(tag));
    line.className = "match muted";
    mark.textContent = text.slice(at, at + word.length);
    line.append("…", text.slice(Math.max(at - 50, 0), at), mark, text.substr(at + word.length, 50), "…");
    item.append(line);
  };

  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const line of list.querySelectorAll(".match")) line.remove();
    let matches = 0;
    items.forEach((item, index) => {
      const fits =
        menus.every(({ name, value }) => !value || item.dataset[name].split(" ").includes(value)) &&
        (!words.length || isFound(index, words));
      item.hidden = !fits || ++matches > limit;
      if (words.length && !item.hidden) showMatch(item, index, words[0]);
    });
    output.textContent = `${matches.toLocaleString("en")} of ${items.length.toLocaleString("en")}`;
    more.hidden = matches <= limit;
  };
  form.addEventListener("input", () => ((limit = pageSize), apply()));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => ((limit += 4 * pageSize), apply()));
  for (const link of document.querySelectorAll(`a[href="#${form.id}"]`)) {
    link.addEventListener("click", () => {
      for (const menu of menus) menu.value = link.dataset[menu.name] ?? "";
      [search.value, limit] = ["", pageSize];
      apply();
    });
  }
  form.hidden = false;
  apply();
}
