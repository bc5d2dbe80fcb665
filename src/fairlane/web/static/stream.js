// Follows a job's events, a page at a time.
import { ask, isWatched, sleep } from "./live.js";

const MOST_SHOWN = 1000;
const card = document.getElementById("stream");
let attempt = 1;

function append(events) {
  const list = card.querySelector("ol");
  const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 30;
  for (const event of events) {
    const line = list.appendChild(document.createElement("li"));
    line.value = event.id;
    line.textContent = typeof event.value === "string" ? event.value : JSON.stringify(event.value);
    if (event.attempt !== attempt) line.dataset.attempt = attempt = event.attempt;
  }
  while (list.childElementCount > MOST_SHOWN) list.firstChild.remove();
  card.hidden = !list.firstChild;
  if (isAtEnd) list.scrollTop = list.scrollHeight;
}

// A finished job has more to say only if it is retried, and then its state changes.
const standing = () => document.querySelector(".status").textContent + document.getElementById("timeline").textContent;

async function follow() {
  for (let after = 0, endedAs = null; ; ) {
    const before = standing();
    const isWanted = isWatched() && endedAs !== before;
    const page = isWanted ? await ask(`${card.dataset.events}?brief=true&after=${after}`) : null;
    if (page) {
      append(page.items);
      after = page.next;
      endedAs = page.finished ? before : null;
      const amount = after > MOST_SHOWN ? `The last ${MOST_SHOWN} of ${after} events` : `${after} event${after === 1 ? "" : "s"}`;
      card.querySelector("header span").textContent = page.finished ? amount : `${amount} so far`;
    }
    await sleep(page?.items.length ? 100 : isWanted && !page ? 5000 : 1000);
  }
}

if (card) follow();
