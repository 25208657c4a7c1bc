// The server sends the next few images, so a key press shows the next one at once. Each answer names the image
// that was on screen, and is sent again with every later one until the server has acknowledged it.

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const state = (root.state ??= { pending: [], sent: 0 });
  state.pending = state.pending.filter((answer) => answer.number > data.acknowledged);
  let card;

  function answer(action, label = null) {
    // What comes back after an undo or a redo is known only to the server.
    if (state.pending.some((earlier) => isHistory(earlier.action)) || (!card && !isHistory(action))) return;
    state.sent = Math.max(state.sent + 1, Date.now());
    state.pending.push({ number: state.sent, image: card?.name, action, label });
    setTriggerValue("answers", [...state.pending]);
    draw();
  }

  const commands = [
    ["X", "None or several", () => answer("decide")],
    ...(data.can_skip ? [["S", "Skip", () => answer("skip")]] : []),
    ["U", `Undo ${data.undo}`, () => answer("undo"), "history"],
    ...(data.redo ? [["Y", `Redo ${data.redo}`, () => answer("redo"), "history"]] : []),
  ];

  function draw() {
    card = data.cards.find(({ name }) => !state.pending.some(({ image, action }) => image === name && !isHistory(action)));
    const review = root.firstChild ?? newReview(root);
    const [image, name] = review.firstChild.children;
    const [choices, other, others, saved] = review.lastChild.children;
    review.dataset.image = card?.name ?? "";
    showPicture(image, card ?? { name: "" });
    name.textContent = card?.name ?? (state.pending.length ? "" : "Nothing is left in this queue.");
    saved.textContent = state.pending.length ? "Saving…" : data.message;

    choices.replaceChildren();
    card?.bars.forEach((bar, at) => {
      const button = add(choices, "button");
      add(button, "kbd", "", `${at + 1}`);
      showBar(add(button, "div"), bar);
      button.onclick = () => answer("decide", bar.name);
    });
    other.hidden = !card;
    if (other.length !== data.classes.length + 1) {
      other.replaceChildren(new Option("Another class…"), ...data.classes.map((text) => new Option(text)));
    }
    other.onchange = () => {
      const label = data.classes[other.selectedIndex - 1];
      other.selectedIndex = 0;
      other.blur();
      answer("decide", label);
    };
    others.replaceChildren();
    for (const [key, text, run, kind] of commands) {
      const button = add(others, "button", kind);
      button.title = text;
      add(button, "kbd", "", key);
      button.append(` ${text}`);
      button.onclick = run;
    }
  }

  document.removeEventListener("keydown", state.listener);
  state.listener = (event) => {
    const typing = event.composedPath()[0].matches?.("input, textarea, select");
    if (!root.isConnected || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    // By position too, since some keyboards need Shift for a digit.
    const bar = card?.bars[Number(event.code.match(/^Digit(\d)$/)?.[1] ?? event.key) - 1];
    if (bar) answer("decide", bar.name);
    else commands.find(([key]) => key === event.key.toUpperCase())?.[2]();
  };
  document.addEventListener("keydown", state.listener);
  draw();
}

const isHistory = (action) => action === "undo" || action === "redo";

function newReview(root) {
  const review = add(root, "div", "review");
  const left = add(review, "div");
  add(left, "img");
  add(left, "div", "name");
  const answers = add(review, "div", "answers");
  add(answers, "div", "choices");
  add(answers, "select").ariaLabel = "Another class";
  add(answers, "div", "others");
  add(answers, "div", "saved").role = "status";
  return review;
}
