// Keeps a view current without taking anything from under the user's hands.

// Rows stay where they are for this long after the pointer has moved over one.
const ROWS_HELD_MS = 10000;
let rowsHeldUntil = 0;
addEventListener("pointermove", ({ target }) => {
  const row = target instanceof Element && target.closest("tbody tr");
  rowsHeldUntil = row && row.querySelector("a, button") ? Date.now() + ROWS_HELD_MS : 0;
});

const isSameKind = (shown, fresh) => shown.nodeName === fresh.nodeName && shown.id === fresh.id &&
  shown.dataset?.column === fresh.dataset?.column;

function patchNode(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!isSameKind(shown, fresh) || !(shown instanceof Element)) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  patchChildren(shown, [...fresh.childNodes]);
}

// Nothing comes or goes. A row that is no longer wanted is dimmed, and takes no clicks.
function patchInPlace(parent, fresh) {
  const rows = new Map(fresh.flatMap((node) => (node instanceof Element ? [node, ...node.querySelectorAll("tr")] : []))
    .map((row) => [row.id, row]));
  for (const row of parent.querySelectorAll("tr[id]")) {
    if (rows.has(row.id)) patchNode(row, rows.get(row.id));
    else row.className = "gone";
  }
}

function patchChildren(parent, fresh) {
  const shown = [...parent.childNodes];
  const keepsShape = shown.length === fresh.length && shown.every((node, place) => isSameKind(node, fresh[place]));
  if (!keepsShape && Date.now() < rowsHeldUntil && !parent.closest("td")) {
    patchInPlace(parent, fresh);
    return;
  }
  const wanted = new Set(fresh.map((node) => node.id));
  for (const node of shown) if (node.id && !wanted.has(node.id)) node.remove();
  fresh.forEach((node, place) => {
    const there = parent.childNodes[place];
    if (there && (!there.id || there.id === node.id)) patchNode(there, node);
    else parent.insertBefore(node, there ?? null);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

// What has not changed stays, so a click or the keyboard's focus is never lost. An element that
// keeps its id keeps its handlers too.
function refill(container, ...children) {
  patchChildren(container, [...make("div", {}, ...children).childNodes]);
}

// Calls `update` now, and then every second until it gives false.
async function keepFresh(update) {
  const again = async () => {
    try {
      const goesOn = document.hidden || await update() !== false;
      showTrouble(null);
      if (!goesOn) return;
    } catch (error) {
      showTrouble(error);
    }
    setTimeout(again, POLL_MS);
  };
  if (await update() !== false) setTimeout(again, POLL_MS);
}
