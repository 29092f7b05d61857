// Tables that sort and filter: see the macro `filters` in parts.html.

const FIRST_ROWS = 25;
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;

function makeList(list) {
  const body = list.querySelector("tbody"), rows = [...body.rows], more = list.querySelector(".more");
  const controls = [...list.querySelectorAll(".filters [name]")];
  let most = FIRST_ROWS;

  const passes = (row, { name, value }) =>
    name === "words"
      ? value.toLowerCase().split(/\s+/).every((word) => (row.words ??= row.textContent.toLowerCase()).includes(word))
      : !value || row.dataset[name].split(" ").includes(value);

  function show() {
    let count = 0;
    for (const row of body.rows) {
      row.hidden = !controls.every((control) => passes(row, control));
      row.classList.toggle("later", !row.hidden && ++count > most);
    }
    more.hidden = count <= most;
    more.textContent = `Show all ${count.toLocaleString("en")}`;
    const said = list.querySelector(".filters output");
    if (said) said.value = count < rows.length ? `${count.toLocaleString("en")} of ${rows.length.toLocaleString("en")}` : "";
  }

  function sort(heading) {
    const falling = heading.ariaSort === "ascending";
    for (const other of list.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = falling ? "descending" : "ascending";
    const keys = new Map(rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return [row, "sort" in cell.dataset ? parseFloat(cell.dataset.sort) : cell.textContent.trim()];
    }));
    const blank = (key) => key === "" || Number.isNaN(key);  // these come last either way
    const compare = (one, other) =>
      blank(one) - blank(other) || (falling ? -1 : 1) * (typeof one === "number" ? one - other : inOrder(one, other)) || 0;
    body.append(...rows.toSorted((one, other) => compare(keys.get(one), keys.get(other))));
    show();
  }

  list.addEventListener("input", show);
  list.addEventListener("click", ({ target }) => {
    if (target.closest("th button")) sort(target.closest("th"));
    else if (target === more) (most = Infinity), show();
    else if (!target.closest("a") && getSelection().isCollapsed) target.closest("tbody tr")?.querySelector("a")?.click();
  });
  list.filterBy = (wanted) => {
    for (const control of controls) control.value = wanted[control.name] ?? "";
    show();
    list.scrollIntoView();
  };
  show();
}

document.querySelectorAll(".list").forEach(makeList);
document.body.classList.remove("loading");
addEventListener("click", ({ target }) => {
  const button = target.closest("[data-only]");
  if (button) document.getElementById("alarms").filterBy({ group: button.dataset.only });
});
