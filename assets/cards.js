// Shared by every component. Users' text only ever goes into textContent.

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function rootOf(parentElement) {
  return parentElement.querySelector(".root") ?? add(parentElement, "div", "root");
}

function showPicture(image, card) {
  if (!card.picture) image.removeAttribute("src");
  else if (image.getAttribute("src") !== card.picture) image.src = card.picture;
  image.alt = card.name;
}

// Reuses the bar that is there, so that its fill moves instead of jumping.
function showBar(element, bar) {
  if (!element.firstChild) for (const part of ["fill", "text", "value"]) add(element, "span", part);
  const [fill, text, value] = element.children;
  element.className = `bar line${bar.chosen ? " chosen" : ""}${bar.outside ? " outside" : ""}`;
  element.style.setProperty("--colour", bar.colour);
  element.title = bar.name + (bar.outside ? " (not a candidate)" : "");
  fill.style.transform = `scaleX(${bar.value ?? 0})`;
  text.textContent = bar.name;
  const share = bar.value === null ? "" : `${Math.round(100 * bar.value)}%`;
  value.textContent = [bar.votes, share].filter(Boolean).join(" · ");
}
