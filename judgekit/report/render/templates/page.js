// Paper cannot be unfolded, so folded sections are opened while the page prints.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const show = (open) => folded.forEach((section) => (section.open = open));
  show(true);
  addEventListener("afterprint", () => show(false), { once: true });
});

// Filters the disagreements. Without this script the page shows them all.
(() => {
  const cards = [...document.querySelectorAll("#disagreements article")];
  if (!cards.length) return;
  const STEP = 10;
  const filters = document.getElementById("filters");
  const selects = [...filters.querySelectorAll("select")];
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
    const [shown, all] = [Math.min(most, matching), matching].map((n) => n.toLocaleString("en"));
    const filter = chosen.map((select) => `${select.name} ${select.value}`).join(", ");
    document.getElementById("matching").textContent =
      `Showing ${shown} of ${all}${filter && ` with ${filter}`}.`;
    more.hidden = matching <= most;
  }

  for (const select of selects) {
    const values = [...new Set(cards.flatMap((card) => valuesOf(card, select.name)))].sort();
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
  filters.hidden = false;
  show();
})();
