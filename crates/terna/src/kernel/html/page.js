const buttons = [...document.querySelectorAll("nav button")];
const listings = [...document.querySelectorAll("article")];

// Scrolls each pane but the one that was clicked in to the first of its chosen lines.
function reveal(clicked) {
  for (const pane of document.querySelectorAll("#source, article:not([hidden])")) {
    if (!pane.contains(clicked)) {
      pane.querySelector(".chosen")?.scrollIntoView({ block: "nearest", inline: "start" });
    }
  }
}

function show(position) {
  buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === position));
  listings.forEach((listing, at) => (listing.hidden = at !== position));
  reveal(null);
}

buttons.forEach((button, position) => button.addEventListener("click", () => show(position)));
document.addEventListener("click", ({ target }) => {
  if (target.dataset?.row === undefined) return;
  for (const line of document.querySelectorAll(".chosen")) line.classList.remove("chosen");
  for (const line of document.querySelectorAll(`[data-row="${target.dataset.row}"]`)) {
    line.classList.add("chosen");
  }
  reveal(target);
});
show(listings.length - 1);
