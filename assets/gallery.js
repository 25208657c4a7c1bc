export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const grid = root.firstChild ?? add(root, "div");
  grid.className = data.row ? "grid row" : "grid";
  while (grid.children.length > data.cards.length) grid.lastChild.remove();
  data.cards.forEach((card, at) => {
    const element = grid.children[at] ?? newCard(grid);
    const [image, line, note, bars] = element.children;
    showPicture(image, card);
    line.firstChild.textContent = card.name.split("/").pop();
    line.lastChild.textContent = card.status;
    line.lastChild.className = `status ${card.status}`;
    note.textContent = card.note;
    while (bars.children.length > card.bars.length) bars.lastChild.remove();
    card.bars.forEach((bar, place) => showBar(bars.children[place] ?? add(bars, "div"), bar));
    element.title = element.dataset.image = card.name;
    element.disabled = !data.clickable;
    element.onclick = () => setTriggerValue("opened", card.name);
  });
}

function newCard(grid) {
  const card = add(grid, "button", "card");
  add(card, "img");
  const line = add(card, "div", "line");
  add(line, "span", "name");
  add(line, "span", "status");
  add(card, "div", "note");
  add(card, "div", "bars");
  return card;
}
