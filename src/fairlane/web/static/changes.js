// Sends forms without leaving the page, asks what the server wants asked, and says what came of it.
import { refresh } from "./live.js";

const toast = document.getElementById("toast");
const dialog = document.getElementById("confirm");
let fading;

function say(message, isProblem = false) {
  toast.textContent = message;
  toast.className = isProblem ? "failed" : "";
  clearTimeout(fading);
  fading = setTimeout(() => (toast.textContent = ""), isProblem ? 12_000 : 5000);
}

function isConfirmed({ title, detail, button }) {
  const yes = dialog.querySelector("[value=yes]");
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector("p").textContent = detail;
  yes.textContent = button;
  yes.classList.toggle("danger", !button.startsWith("Retry"));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function post(address, body) {
  try {
    const reply = await fetch(address, { method: "POST", body, headers: { Accept: "application/json" } });
    return await reply.json();
  } catch {
    return { error: { message: "The dashboard did not answer. Reload the page to see whether the change was made." } };
  }
}

// Only what was edited is sent, so that a value which the code declares is not pinned by being saved.
function edited(form) {
  const fields = [...form.querySelectorAll("input, textarea")];
  const changed = fields.filter((field) => field.required || field.value !== field.defaultValue);
  const map = (field) => field.name.split(".")[0];
  return new URLSearchParams(
    fields.filter((field) => changed.some((each) => map(each) === map(field))).map((field) => [field.name, field.value]),
  );
}

async function send(form) {
  const body = edited(form);
  if (form.popover && !body.size) return form.hidePopover();
  let reply = await post(form.getAttribute("action"), body);
  if (reply.question) {
    if (!(await isConfirmed(reply.question))) return;
    say("Working…");
    clearTimeout(fading);
    reply = await post(reply.action, body);
  }
  if (!reply.message) {
    const message = reply.error?.message ?? "The change was refused. Reload the page, and try again.";
    if (form.matches(":popover-open")) form.querySelector(".problem").textContent = message;
    else say(message, true);
  } else if (reply.location) {
    sessionStorage.fairlaneSaid = reply.message;
    location.assign(reply.location);
  } else {
    if (form.matches(":popover-open")) form.hidePopover();
    getSelection().removeAllRanges();
    await refresh();
    say(reply.message);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method === "get") {
    for (const field of form.querySelectorAll("input")) {
      if (field.value !== field.defaultValue) field.value = field.value.trim();
    }
  }
  if (!form.hasAttribute("data-change")) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  await send(form).finally(() => (form.ariaBusy = null));
});

document.addEventListener(
  "beforetoggle",
  ({ target, newState }) => {
    if (newState !== "open" || !target.matches("form[popover]")) return;
    target.reset();
    target.querySelector(".problem").textContent = "";
    target.querySelector("input").autofocus = true;
  },
  true,
);

if (toast && sessionStorage.fairlaneSaid) {
  say(sessionStorage.fairlaneSaid);
  delete sessionStorage.fairlaneSaid;
}
