// No data is written into this script. It only moves the page's own text, so a user's words cannot become markup.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function openPicturesLarge(viewer) {
  let current;

  const neighbour = (step) => {
    const pictures = all(".picture", current.closest("section, main"));
    const open = pictures.filter((picture) => !picture.closest("details:not([open])"));
    return open[(open.indexOf(current) + step + open.length) % open.length];
  };
  const show = (picture) => {
    current = picture;
    const card = picture.closest(".card"), image = picture.querySelector("img");
    const captions = [card.closest(".strip")?.querySelector("figcaption"), card.querySelector(".badge")];
    const facts = card.querySelector("dl");
    if (!facts.children.length) captions.push(card.querySelector(".caption"));
    viewer.querySelector("img").src = image.src;
    viewer.querySelector("h2").textContent = image.alt;
    viewer.querySelector("p").textContent = captions.filter(Boolean).map((one) => one.textContent).join(". ");
    viewer.querySelector("dl").replaceChildren(...facts.cloneNode(true).children);
  };

  for (const picture of all(".picture")) {
    picture.addEventListener("click", () => {
      show(picture);
      viewer.showModal();
    });
  }
  viewer.addEventListener("click", ({ target }) => {
    if (target.dataset.step) show(neighbour(Number(target.dataset.step)));
    else if (target === viewer || target.matches(".close")) viewer.close();
  });
  viewer.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) show(neighbour(step));
  });
  viewer.addEventListener("close", () => current.focus());
}

// A table that is too wide for its frame becomes a list, in which each cell carries its heading.
function stackWhenNarrow(frame) {
  const table = frame.querySelector("table");
  const headings = all("thead th", table).map((heading) => heading.textContent);
  for (const cell of all("tbody td", table)) cell.dataset.heading = headings[cell.cellIndex];
  let width;
  new ResizeObserver(() => {
    if (width === frame.clientWidth) return;
    width = frame.clientWidth;
    requestAnimationFrame(() => {
      table.classList.remove("stacked");
      table.classList.toggle("stacked", table.offsetWidth > width + 1);
    });
  }).observe(frame);
}

function searchAndSort(section) {
  const FIRST_ROWS = 25;
  const body = section.querySelector("tbody"), headings = all("thead th", section), unsorted = [...body.rows];
  const [search, count, more] = ["input", "output", ".show-all"].map((one) => section.querySelector(one));
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  let showsAll = false;

  const filter = () => {
    const words = plain(search.value).split(/\s+/), rows = [...body.rows];
    const found = rows.filter((row) => words.every((word) => plain(row.textContent).includes(word)));
    const shown = new Set(showsAll ? found : found.slice(0, FIRST_ROWS));
    for (const row of rows) row.hidden = !shown.has(row);
    count.textContent = found.length ? `Showing ${shown.size.toLocaleString("en")} of ${found.length.toLocaleString("en")}` : "No attribute matches";
    more.hidden = shown.size === found.length;
  };
  const sort = (heading) => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const inOrder = (...rows) => {
      const cells = rows.map((row) => row.cells[heading.cellIndex]);
      const [first, second] = cells.map((cell) => cell.dataset.value);
      if (first === undefined) return sign * cells[0].textContent.localeCompare(cells[1].textContent);
      // Rows with no figure come last either way.
      return first && second ? sign * (first - second) : !first - !second;
    };
    body.replaceChildren(...[...unsorted].sort(inOrder));
    filter();
  };

  for (const heading of headings) heading.querySelector("button").addEventListener("click", () => sort(heading));
  search.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const firstNew = all("tr:not([hidden])", body).length;
    showsAll = true;
    filter();
    Object.assign(all("tr:not([hidden])", body)[firstNew], { tabIndex: -1 }).focus();
  });
  section.querySelector(".search").hidden = false;
  filter();
}

openPicturesLarge(document.getElementById("viewer"));
all(".searchable").forEach(searchAndSort);
all(".frame").forEach(stackWhenNarrow);
