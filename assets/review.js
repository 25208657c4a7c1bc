// The server sends the next few images, so a key press shows the next one at once. Each answer names the image
// that was on screen, and is sent again with every later one until the server has acknowledged it.

const LOOK_EVERY = 400;

// What comes back after one of these is known only to the server.
const isHistory = (action) => ["undo", "redo", "bring back"].includes(action);

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const state = (root.state ??= { pending: [], sent: 0 });
  const isDone = (press) => press.number <= data.acknowledged;
  if (state.pending.some((press) => isDone(press) && isHistory(press.action))) state.card = null;
  // Choosing a run or typing a name leaves the focus in that box, where the keys would not reach the queue.
  if (state.data?.who !== data.who) document.activeElement?.blur();
  Object.assign(state, { data, pending: state.pending.filter((press) => !isDone(press)) });
  state.send = () => setTriggerValue("presses", { pending: [...state.pending], showing: state.card?.name, at: Date.now() });
  if (!root.firstChild) {
    build(root, state);
    listen(root, state);
    follow(root, state);
  }
  draw(root, state);
}

function press(root, state, action, label = null) {
  const { card, pending } = state;
  if (pending.some((earlier) => isHistory(earlier.action)) || (!card && !isHistory(action))) return;
  state.sent = Math.max(state.sent + 1, Date.now());
  pending.push({ number: state.sent, image: card?.name, since: card?.since, action, label });
  if (!isHistory(action)) state.card = null;
  draw(root, state);
  state.send();
}

function commandsOf({ data, card }) {
  return [
    card && { key: "X", text: "None or several", action: "decide" },
    card && data.can_skip && { key: "S", text: "Skip", action: "skip" },
    data.skipped && { key: "B", text: `Bring back ${data.skipped} skipped`, action: "bring back" },
    { key: "U", text: `Undo ${data.undo}`, action: "undo", kind: "history" },
    data.redo && { key: "Y", text: `Redo ${data.redo}`, action: "redo", kind: "history" },
  ].filter(Boolean);
}

function build(root, state) {
  const review = add(root, "div", "review");
  const left = add(review, "div");
  add(left, "img");
  add(left, "div", "name");
  add(left, "div", "done");
  add(left, "div", "scene large");
  const answers = add(review, "div", "answers");
  add(answers, "div", "choices");
  newSearch(answers, () => state.data.classes, (label) => press(root, state, "decide", label));
  add(answers, "div", "others");
  add(answers, "div", "saved").role = "status";
}

function draw(root, state) {
  const { data, pending } = state;
  const isOpen = ({ name }) => !pending.some(({ image, action }) => image === name && !isHistory(action));
  // However the queue is reordered, the image on screen and the meaning of its keys stay until it is dealt with.
  const card = (state.card ??= data.cards.find(isOpen));
  const { picture, scene } = data.cards.find(({ name }) => name === card?.name) ?? card ?? {};
  if (card) Object.assign(card, { picture, scene });

  const review = root.firstChild;
  const [image, name, done, photo] = review.firstChild.children;
  const [choices, search, others, saved] = review.lastChild.children;
  review.dataset.image = card?.name ?? "";
  review.dataset.learnt = data.learnt;
  showPicture(image, { picture: card?.picture, name: card?.title ?? "" });
  showScene(photo, scene);
  review.classList.toggle("in-photo", !photo.hidden);
  // Without a picture, even an audit must say which image it means.
  name.textContent = (card?.picture || card?.title.includes(card.name) ? card.title : card?.name) ?? "";
  name.classList.toggle("done", Boolean(card) && !card.picture);
  done.textContent = pending.length ? "Saving…" : data.ending;
  done.hidden = Boolean(card);
  search.hidden = !card;
  search.children[1].placeholder = `${card?.note || "Another class"}: type, then Enter`;
  saved.textContent = pending.length ? "Saving…" : data.message;

  // Buttons are reused, so that news from the server cannot swallow a click.
  const newButton = (tag) => (parent) => {
    const button = add(parent, "button");
    add(button, "kbd");
    add(button, tag);
    return button;
  };
  choices.classList.toggle("many", card?.bars.length > 5);
  showEach(choices, card?.bars ?? [], newButton("div"), (button, bar, at) => {
    write(button.firstChild, `${(at + 1) % 10}`);
    showBar(button.lastChild, bar);
    button.onclick = () => press(root, state, "decide", bar.name);
  });
  showEach(others, commandsOf(state), newButton("span"), (button, { key, text, action, kind }) => {
    write(button.firstChild, key);
    write(button.lastChild, ` ${text}`);
    Object.assign(button, { className: kind ?? "", title: text, onclick: () => press(root, state, action) });
  });
}

function listen(root, state) {
  document.addEventListener("keydown", function pressed(event) {
    if (!root.isConnected) return document.removeEventListener("keydown", pressed);
    const typing = event.composedPath()[0].matches?.("input, textarea, select");
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/") {
      event.preventDefault();
      return root.querySelector("input").focus();
    }
    // By position too, since some keyboards need Shift for a digit.
    const digit = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.match(/^\d$/)?.[0];
    const bar = digit && state.card?.bars[(Number(digit) + 9) % 10];
    const command = commandsOf(state).find(({ key }) => key === event.key.toUpperCase());
    if (bar) press(root, state, "decide", bar.name);
    else if (command) press(root, state, command.action);
  });
}

// Keeps this window's images from being handed to another, and asks for the queue again when it has changed.
async function follow(root, state) {
  const request = () => ({ run: state.data.run, window: state.data.window });
  const leave = () => navigator.sendBeacon("/live/review", JSON.stringify({ ...request(), leaving: true }));
  addEventListener("pagehide", leave);
  while (await sleep(LOOK_EVERY).then(() => root.isConnected)) {
    const { news, offline, problem } = await ask("review", request());
    if (offline) root.querySelector("[role=status]").textContent = problem;
    if (news && news !== state.data.news && news !== state.asked && !state.pending.length) {
      state.asked = news;
      state.send();
    }
  }
  removeEventListener("pagehide", leave);
  leave();
}
