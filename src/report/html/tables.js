// A click on a heading sorts by it: up, then down, then as at first. A box above filters the rows.
const collator = new Intl.Collator("en", { numeric: true });

// The first in the cell. One such as "-" or "failed" has none.
function numberIn(cell) {
  const text = cell.dataset.value ?? cell.textContent.match(/[-+]?\d*\.?\d+(e[-+]?\d+)?/i)?.[0];
  return parseFloat(text);
}

function sorted(rows, heading, sign) {
  const isNumeric = heading.classList.contains("number");
  const keyed = rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    const key = isNumeric ? numberIn(cell) : cell.textContent;
    return { row, key, isMissing: isNumeric ? !Number.isFinite(key) : key === "-" };
  });
  const order = isNumeric ? (a, b) => a - b : collator.compare;
  keyed.sort((a, b) => a.isMissing - b.isMissing || sign * order(a.key, b.key) || 0);
  return keyed.map(({ row }) => row);
}

function addSorting(table, rows) {
  const headings = [...table.tHead.lastElementChild.cells];
  for (const heading of headings) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.onclick = () => {
      const order = { null: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort")];
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      if (order) heading.setAttribute("aria-sort", order);
      const body = table.tBodies[0];
      body.replaceChildren();
      for (const row of order ? sorted(rows, heading, order === "ascending" ? 1 : -1) : rows) body.append(row);
    };
  }
}

function addFilter(table, rows) {
  const [line, box, count] = ["p", "input", "small"].map((tag) => document.createElement(tag));
  Object.assign(box, { type: "search", placeholder: "Filter rows", ariaLabel: "Filter rows" });
  line.className = "filter";
  line.append(box, count);
  table.parentElement.before(line);
  box.oninput = () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.textContent = box.value && `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  };
}

for (const table of document.querySelectorAll("table")) {
  const rows = [...(table.tBodies[0]?.rows ?? [])];
  if (rows.length > 1) {
    addSorting(table, rows);
    addFilter(table, rows);
  }
}
