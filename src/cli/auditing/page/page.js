"use strict";
// Only one page of rows is in the DOM at a time, so a table stays fast however many rows it has. A row is just a number,
// and each column says which of its distinct texts that row has.
const ON_SCREEN = 50;
const IN_PRINT = 2000;
const collator = new Intl.Collator("en", { numeric: true });

function setUp(section) {
  const find = (selector) => section.querySelector(selector);
  const columns = JSON.parse(find("script").textContent);
  const lists = [...section.querySelectorAll("select")];
  const headers = [...section.querySelectorAll("th")];
  const all = Uint32Array.from(columns[0].rows.keys());
  let chosen = all;
  let start = 0;

  function rowElement(row) {
    const element = document.createElement("tr");
    for (const column of columns) {
      const text = column.texts[column.rows[row]];
      const cell = column.is_a_footnote ? element.lastChild.appendChild(document.createElement("small")) : element.insertCell();
      cell.textContent = text;
      if (column.numbers) cell.className = "number";
    }
    headers.forEach((header, index) => (element.cells[index].dataset.title = header.textContent));
    return element;
  }

  function draw(from, count) {
    const rows = Array.from(chosen.subarray(from, from + count), rowElement);
    find("tbody").replaceChildren(...rows);
    const filtered = chosen.length < all.length ? `, filtered from ${all.length}` : "";
    const range = rows.length ? `${from + 1} to ${from + rows.length}` : "0";
    find("[role=status]").textContent = `${range} of ${chosen.length}${filtered}`;
    find(".previous").disabled = from === 0;
    find(".next").disabled = from + count >= chosen.length;
  }

  function turnTo(row) {
    start = row;
    draw(start, ON_SCREEN);
  }

  // Each distinct text is searched once, and not once for each row that has it.
  function testFor(word) {
    const searched = columns.map((column) => {
      column.lowerCase ??= column.texts.map((text) => text.toLowerCase());
      return { rows: column.rows, hits: column.lowerCase.map((text) => text.includes(word)) };
    });
    const withHits = searched.filter(({ hits }) => hits.includes(true));
    return (row) => withHits.some(({ rows, hits }) => hits[rows[row]]);
  }

  function filter() {
    const tests = find("input").value.toLowerCase().split(/\s+/).filter(Boolean).map(testFor);
    for (const list of lists.filter((each) => each.value !== "")) {
      const { rows, texts } = columns[list.dataset.column];
      const wanted = texts.indexOf(list.value);
      tests.push((row) => rows[row] === wanted);
    }
    chosen = all.filter((row) => tests.every((test) => test(row)));
    turnTo(0);
  }

  function ranksOf({ texts }) {
    const ranks = new Uint32Array(texts.length);
    [...texts.keys()].sort((one, other) => collator.compare(texts[one], texts[other])).forEach((index, rank) => (ranks[index] = rank));
    return ranks;
  }

  function sortBy(header) {
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    for (const each of headers) each.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    const column = columns[header.dataset.column];
    column.ranks ??= column.numbers ?? ranksOf(column);
    all.sort((one, other) => direction * (column.ranks[column.rows[one]] - column.ranks[column.rows[other]]) || one - other);
    filter();
  }

  for (const list of lists) {
    for (const text of columns[list.dataset.column].texts.filter(Boolean).sort(collator.compare)) list.add(new Option(text, text));
    list.addEventListener("change", filter);
  }
  for (const header of headers) header.addEventListener("click", () => sortBy(header));
  find("input").addEventListener("input", filter);
  find(".previous").addEventListener("click", () => turnTo(start - ON_SCREEN));
  find(".next").addEventListener("click", () => turnTo(start + ON_SCREEN));
  addEventListener("beforeprint", () => draw(0, IN_PRINT));
  addEventListener("afterprint", () => turnTo(start));
  turnTo(0);
}

document.querySelectorAll(".listing").forEach(setUp);
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
});
