// A form.filters narrows the children of the element that its data-list names: by their text,
// and by the words in their data-tags.
for (const form of document.querySelectorAll("form.filters")) {
  const items = [...document.getElementById(form.dataset.list).children];
  const texts = items.map((item) => item.textContent.toLowerCase());
  const [search, select, output] = ["input", "select", "output"].map((s) => form.querySelector(s));
  const pageSize = 25;
  const more = document.createElement("button");
  more.textContent = "Show more";
  document.getElementById(form.dataset.list).after(more);
  let limit = pageSize;
  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const tag = select?.value;
    let matches = 0;
    items.forEach((item, index) => {
      const fits =
        (!tag || item.dataset.tags.split(" ").includes(tag)) &&
        words.every((word) => texts[index].includes(word));
      item.hidden = !fits || ++matches > limit;
    });
    output.textContent = `${matches.toLocaleString("en")} of ${items.length.toLocaleString("en")}`;
    more.hidden = matches <= limit;
  };
  form.addEventListener("input", () => ((limit = pageSize), apply()));
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => ((limit += 4 * pageSize), apply()));
  for (const link of document.querySelectorAll(`a[href="#${form.id}"][data-tag]`)) {
    link.addEventListener("click", () => {
      [select.value, search.value, limit] = [link.dataset.tag, "", pageSize];
      apply();
    });
  }
  form.hidden = false;
  apply();
}
