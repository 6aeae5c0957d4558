// Paper cannot be unfolded, so folded sections are opened while the page prints.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const show = (open) => folded.forEach((section) => (section.open = open));
  show(true);
  addEventListener("afterprint", () => show(false), { once: true });
});

// Filters the listed items. Without this script the page shows them all.
(() => {
  const cards = [...document.querySelectorAll("#disagreements article")];
  if (!cards.length) return;
  const STEP = 10;
  const filters = document.getElementById("filters");
  const selects = [...filters.querySelectorAll("select")];
  const cells = JSON.parse(filters.dataset.cells);
  const search = filters.querySelector("input");
  const more = document.getElementById("more");
  let most = STEP;

  const valuesOf = (card, name) =>
    name === "slice"
      ? [...card.querySelectorAll(".slice")].map((slice) => slice.textContent)
      : [card.dataset[name]];

  function show() {
    const words = search.value.trim().toLowerCase();
    const chosen = selects.filter((select) => select.value);
    let matching = 0;
    for (const card of cards) {
      const matches =
        chosen.every((select) => valuesOf(card, select.name).includes(select.value)) &&
        (!words || card.textContent.toLowerCase().includes(words));
      card.hidden = !matches || ++matching > most;
    }
    // The confusion tables count all disagreements, but know neither slices nor texts.
    const counted = !words && chosen.every((select) => select.name !== "slice");
    const total = cells
      .filter((cell) => counted && chosen.every((select) => cell[select.name] === select.value))
      .reduce((sum, cell) => sum + cell.items, 0);
    const [shown, held, all] = [Math.min(most, matching), matching, Math.max(total, matching)]
      .map((n) => n.toLocaleString("en"));
    const filter = chosen.map((select) => `${select.name} ${select.value}`).join(", ");
    document.getElementById("matching").textContent =
      `Showing ${shown} of ${all}${counted ? "" : " on this page"}${filter && ` with ${filter}`}.` +
      (total > matching ? ` This page holds ${held} of them.` : "");
    more.hidden = matching <= most;
  }

  for (const select of selects) {
    const values = [...new Set(cards.flatMap((card) => valuesOf(card, select.name)))].filter(Boolean);
    values.sort(new Intl.Collator("en", { numeric: true }).compare);
    for (const value of values) {
      const first = values.length > 1 && value === select.dataset.first;
      select.add(new Option(value, value, first, first));
    }
    select.parentElement.hidden = values.length < 2;
  }
  filters.addEventListener("input", () => {
    most = STEP;
    show();
  });
  more.addEventListener("click", () => {
    most += 5 * STEP;
    show();
  });
  // After Back, the browser restores the controls once this script has run, and fires no event.
  addEventListener("pageshow", () => setTimeout(show));
  filters.hidden = false;
  show();
})();
