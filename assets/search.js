// A box that finds a class among hundreds. Nothing is chosen until Enter, or a click on a match.

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

function matching(classes, typed) {
  const wanted = folded(typed);
  const rank = (name) => [name === wanted, name.startsWith(wanted), name.includes(` ${wanted}`), name.includes(wanted)].indexOf(true);
  const ranked = classes.map((name) => ({ name, rank: name === typed.trim() ? 0 : 1 + rank(folded(name)) || -1 }));
  return ranked.filter(({ rank }) => rank >= 0).sort((one, other) => one.rank - other.rank).map(({ name }) => name);
}

// `classes` is asked on each key, since an answer can add one.
function newSearch(parent, classes, choose) {
  const search = add(parent, "div", "search");
  add(search, "kbd", "", "/");
  const input = add(search, "input");
  const list = add(search, "div", "matches");
  Object.assign(input, { role: "combobox", ariaLabel: "Another class", autocomplete: "off", spellcheck: false });
  Object.assign(list, { role: "listbox", hidden: true });
  let matches = [];
  let at = -1;

  function show() {
    list.replaceChildren();
    matches.forEach((name, place) => {
      const option = Object.assign(add(list, "div", "", name), { role: "option", ariaSelected: place === at });
      option.onclick = () => take(name);
    });
    if (!matches.length) add(list, "div", "saved", "No class has that in its name.");
    list.hidden = false;
    list.scrollTop = list.firstChild.offsetHeight * (at - 3);
  }

  function take(name) {
    input.blur();
    choose(name);
  }

  input.onfocus = input.oninput = () => {
    matches = matching(classes(), input.value);
    at = input.value.trim() ? 0 : -1;
    show();
  };
  input.onblur = () => {
    input.value = "";
    list.hidden = true;
  };
  list.onmousedown = (event) => event.preventDefault(); // Or the box would close before the click.
  input.onkeydown = (event) => {
    event.stopPropagation(); // Streamlit cannot see that this is typing, and has shortcuts of its own.
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") input.blur();
    if (event.key === "Enter" && at in matches) take(matches[at]);
    if (step) {
      event.preventDefault();
      at = Math.min(matches.length - 1, Math.max(0, at + step));
      show();
    }
  };
  return search;
}
