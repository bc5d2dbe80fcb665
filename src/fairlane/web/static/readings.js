// Shows a chart's values at the point under the pointer, or at the one that the arrow keys have reached.
import { clock } from "./live.js";

const readings = new Map();

function read(plot, column) {
  plot.querySelector(".read")?.classList.remove("read");
  column?.classList.add("read");
  readings.set(plot, column);
  const output = plot.querySelector("output");
  if (output) output.textContent = column ? `${clock(column.dataset.at)} · ${column.dataset.reading}` : "";
}

document.addEventListener("refreshed", () => readings.forEach((column, plot) => read(plot, column?.isConnected ? column : null)));

for (const plot of document.querySelectorAll(".plot")) {
  plot.onpointermove = ({ target }) => target.dataset.at && read(plot, target);
  plot.onpointerleave = plot.onblur = () => read(plot, null);
  plot.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const columns = [...plot.querySelectorAll("[data-at]")];
    const here = columns.indexOf(readings.get(plot));
    read(plot, columns.at(here < 0 ? -1 : (here + by) % columns.length));
  };
}
