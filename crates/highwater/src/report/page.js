// Zooms each trace, and ties its samples to source lines.
"use strict";

const grouped = (count) => BigInt(count).toLocaleString("en-US");

function animate(trace) {
  const { names, peak, samples } = JSON.parse(trace.dataset.trace);
  const [chart, marks, readout, source] = ["svg", ".marks", ".readout", ".source"].map((part) => trace.querySelector(part));
  const [left, width, height] = ["x", "width", "height"].map((name) => Number(marks.getAttribute(name)));
  const lines = new Map([...source.querySelectorAll(".line")].map((line) => [line.dataset.line, line]));
  const times = samples.map(([operations]) => Number(operations));
  const end = Math.max(times.at(-1), 1);
  let [from, to, dragStart] = [0, end, null];

  const cursor = document.createElementNS(marks.namespaceURI, "rect");
  cursor.style.cssText = `height: ${height}px; fill: #0002; stroke: #d33; vector-effect: non-scaling-stroke`;
  marks.append(cursor);

  function mark(first, last) {
    cursor.setAttribute("x", (Math.min(first, last) / end) * width);
    cursor.setAttribute("width", (Math.max(Math.abs(last - first), (to - from) / 2000) / end) * width);
  }

  function show(index) {
    const [operations, key, iteration, counts] = samples[index];
    const line = lines.get(key);
    const place = key ? `After operation ${grouped(operations)}, line ${key.split(":")[1]}` : "At the start";
    const live = counts.flatMap((count, at) => (count === "0" && at > 0 ? [] : `${grouped(count)} B ${at ? "of " : ""}${names[at]}`));
    readout.textContent = `${place}${iteration && `, when ${iteration}`}: ${live.join(", ")}.`;
    source.querySelector(".current")?.classList.remove("current");
    line?.classList.add("current");
    if (line) source.scrollTop = line.offsetTop - source.clientHeight / 2;
    mark(times[index], times[index]);
  }

  function zoom(first, last) {
    from = Math.max(0, Math.min(Math.floor(first), end - 1));
    to = Math.min(end, Math.max(Math.ceil(last), from + 1));
    marks.setAttribute("viewBox", `${(from / end) * width} 0 ${((to - from) / end) * width} ${height}`);
    chart.querySelectorAll(".tick").forEach((tick, at, all) => {
      tick.textContent = grouped(Math.floor(from + ((to - from) * at) / (all.length - 1)));
    });
    mark(from, from);
  }

  function timeAt(event) {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
    return from + Math.min(Math.max((x - left) / width, 0), 1) * (to - from);
  }

  const nearest = (time) => times.reduce((best, own, at) => (Math.abs(own - time) < Math.abs(times[best] - time) ? at : best), 0);

  chart.addEventListener("pointerdown", (event) => (dragStart = timeAt(event)));
  chart.addEventListener("pointerleave", () => (dragStart = null));
  chart.addEventListener("pointermove", (event) => (dragStart === null ? show(nearest(timeAt(event))) : mark(dragStart, timeAt(event))));
  chart.addEventListener("pointerup", (event) => {
    const ends = [dragStart ?? timeAt(event), timeAt(event)].sort((a, b) => a - b);
    dragStart = null;
    if (ends[1] - ends[0] > (to - from) / 200) zoom(...ends);
  });
  trace.querySelector("button").addEventListener("click", () => {
    zoom(0, end);
    show(peak);
  });
  for (const [key, line] of lines) {
    const first = samples.findIndex((sample) => sample[1] === key);
    if (first < 0) continue;
    line.classList.add("sampled");
    line.addEventListener("click", () => {
      const last = samples.findLastIndex((sample) => sample[1] === key);
      zoom(times[first - 1], times[last + 1] ?? end);
      show(first);
    });
  }
  show(peak);
}

document.querySelectorAll(".trace").forEach(animate);
