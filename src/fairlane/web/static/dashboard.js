// Adds to pages that work without it: live updates, forms that stay in place, keys, and chart readings.
import "./changes.js";
import "./keys.js";
import "./readings.js";
import "./stream.js";

const root = document.documentElement;
const theme = document.getElementById("theme");
if (theme) {
  theme.hidden = false;
  theme.onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = localStorage.fairlaneTheme = isDark ? "light" : "dark";
  };
}

// On a phone, the sections and the tabs are rows that scroll.
for (const link of document.querySelectorAll("nav [aria-current]")) {
  link.parentElement.scrollLeft = link.offsetLeft - innerWidth / 2 + link.offsetWidth / 2;
}
