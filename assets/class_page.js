// A page of one class. Accept names the images that are on screen, so it cannot take one that was never seen.

const LOOK_FIRST = 700; // A double click must not reach the next page.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const [accept, grid] = root.firstChild ? root.children : [add(root, "button", "accept"), add(root, "div", "grid")];
  if (root.state?.page !== data.page) {
    const state = (root.state = { page: data.page, undecided: new Set(), isNew: Boolean(root.state) });
    sleep(LOOK_FIRST).then(() => ((state.isNew = false), root.state.draw()));
  }
  const { state } = root;

  function newPlace(parent) {
    const place = add(parent, "div", "place");
    newCard(place);
    const label = add(place, "label");
    add(label, "input").type = "checkbox";
    label.append("Leave undecided");
    return place;
  }

  state.draw = () => {
    const names = data.cards.map(({ name }) => name);
    const accepted = names.filter((name) => !state.undecided.has(name));
    accept.textContent = accepted.length || !names.length ? `Accept these ${accepted.length}` : "Next page";
    accept.disabled = state.isNew || !names.length;
    accept.onclick = () => setTriggerValue("accepted", { page: data.page, accepted, undecided: [...state.undecided] });
    showEach(grid, data.cards, newPlace, (place, card) => {
      const box = place.querySelector("input");
      showCard(place.firstChild, card);
      place.firstChild.onclick = () => setTriggerValue("opened", card.name);
      box.checked = state.undecided.has(card.name);
      box.onchange = () => (state.undecided[box.checked ? "add" : "delete"](card.name), state.draw());
    });
  };
  state.draw();
}
