// Keyboard shortcuts. None of them changes anything.

let isGoing = false;

function step(by) {
  const links = [...document.querySelectorAll("main tbody .lead > a")];
  const here = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, Math.min(links.length - 1, here + by))]?.focus();
}

const SHORTCUTS = {
  "/": () => document.getElementById("find").focus(),
  "?": () => document.getElementById("keys").togglePopover(),
  g: () => (isGoing = true),
  j: () => step(1),
  k: () => step(-1),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, textarea, dialog, form[popover]");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !document.getElementById("main")) return;
  if (isGoing) {
    isGoing = false;
    [...document.querySelectorAll("[data-key]")].find((link) => link.dataset.key === event.key)?.click();
  } else if (event.key in SHORTCUTS) {
    event.preventDefault();
    SHORTCUTS[event.key]();
  }
});
