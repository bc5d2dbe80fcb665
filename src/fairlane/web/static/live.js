// Keeps the page up to date by asking for it again, which needs no connection to be held open.

const SOONEST = 2000;
// The wait between updates is this many times what the last one took, which bounds a page's load on the store.
const RESTS = 50;

const main = document.getElementById("main");
const light = document.getElementById("live");
const FORMATS = {
  time: new Intl.DateTimeFormat(undefined, { timeStyle: "short" }),
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" }),
};
let isPaused = false;
let latest = 0;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const clock = (instant, format = "time") => FORMATS[format].format(new Date(instant));
export const isWatched = () => !isPaused && !document.hidden;

// Null if there is no good answer, as while the server restarts. The caller asks again later.
export const ask = (address) =>
  fetch(address, { redirect: "manual" })
    .then((reply) => (reply.ok ? reply.json() : null))
    .catch(() => null);

function localise(part) {
  for (const time of part.querySelectorAll("time[data-local]")) time.textContent = clock(time.dateTime, time.dataset.local);
}

function show(text, tone) {
  light.textContent = text;
  light.className = `quiet ${tone}`;
}

// Nothing moves under someone who is filling in a form, answering a question or copying text.
const isInUse = () => document.querySelector(":popover-open, dialog[open]") || !getSelection().isCollapsed;
const identity = (node) => `${node.nodeName} ${node.getAttribute?.("id") ?? ""} ${node.dataset?.row ?? ""}`;

// Changes only what differs, so that focus, scrolling, open tracebacks and typed text stay.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-own") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, identity);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(identity(child))?.shift();
    if (match) patch(match, child);
    return match ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  children.forEach((child, place) => {
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
}

export async function refresh() {
  const turn = ++latest;
  try {
    const reply = await fetch(location.href, { redirect: "manual" });
    if (reply.type === "opaqueredirect") return show("Signed out", "failed");
    if (!reply.ok) return show(reply.status === 404 ? "Gone" : "Not updating", "failed");
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("main");
    if (turn !== latest || isInUse()) return;
    const focused = document.activeElement;
    localise(fresh);
    patch(main, fresh);
    document.dispatchEvent(new Event("refreshed"));
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    if (!isPaused) show("Live", "succeeded");
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    show("Offline", "failed");
  }
}

// Counts are cheap, so they keep moving where the whole page is slow to make.
async function recount() {
  const counts = await ask(`${document.body.dataset.base}/api/counts`);
  if (!counts) return;
  for (const cell of main.querySelectorAll("[data-count]")) cell.textContent = counts[cell.dataset.count].toLocaleString("en");
}

async function repeat(update) {
  for (let took = 0; ; ) {
    await sleep(Math.min(60_000, Math.max(SOONEST, RESTS * took)));
    if (!isWatched() || isInUse()) continue;
    const began = performance.now();
    await update();
    took = performance.now() - began;
  }
}

localise(document);
if (main?.dataset.refresh === "live") {
  light.hidden = false;
  show("Live", "succeeded");
  light.onclick = () => {
    isPaused = !isPaused;
    if (isPaused) show("Paused", "cancelled");
    else refresh();
  };
  document.addEventListener("visibilitychange", () => isWatched() && refresh());
  repeat(refresh);
  if (main.querySelector("[data-count]")) repeat(recount);
}
