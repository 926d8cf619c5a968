"use strict";
const $ = (query) => document.querySelector(query);
const plan = JSON.parse($("#plan").textContent);
const ROW = 24, MARGIN = 140, AXIS = 26;

// Text goes in only as text nodes, never as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The plan

const steps = [];
for (const [[label, start, end, resources, changes], waits] of plan.steps) {
  const step = { number: steps.length, label: `${steps.length}. ${label}`, start, end, resources, changes };
  steps.push({ ...step, waits: Array.isArray(waits) ? waits : steps[waits].waits });
}

// A plan with no durations is drawn as if each step took one unit.
const isTimed = steps.some((step) => step.end > 0);
if (!isTimed) {
  const ends = new Map();
  for (const step of steps) {
    step.start = ends.get(step.waits) ?? step.waits.reduce((end, other) => Math.max(end, steps[other].end), 0);
    ends.set(step.waits, step.start);
    step.end = step.start + 1;
  }
}
const first = steps.reduce((time, step) => Math.min(time, step.start), steps[0]?.start ?? 0);
const last = steps.reduce((time, step) => Math.max(time, step.end), first);

// The critical path leads back from the end, through each step that ends just as one that waits for it starts.
const critical = new Set(steps.filter((step) => step.end === last));
const followed = new Map();
for (const { waits, start } of critical) {
  if (followed.get(waits) === start) continue;
  followed.set(waits, start);
  waits.forEach((other) => steps[other].end === start && critical.add(steps[other]));
}

const nodes = plan.nodes.map(([label, step, children]) => ({ label: label ?? steps[step].label, step: steps[step], children }));
for (const node of nodes) {
  node.children = node.children.map((child) => Object.assign(nodes[child], { parent: node }));
  node.isOpen = !node.parent || nodes.length <= 200;
  if (node.step) node.step.node = node;
}

function* under(node, goesInto = () => true) {
  for (const pending = [node]; pending.length; ) {
    const next = pending.pop();
    yield next;
    if (goesInto(next)) next.children.toReversed().forEach((child) => pending.push(child));
  }
}

function duration(millis) {
  const parts = [[millis / 864e5, "d"], [(millis / 36e5) % 24, "h"], [(millis / 6e4) % 60, "min"]];
  const whole = parts.map(([count, unit]) => [Math.floor(count), unit]).concat([[(millis % 6e4) / 1e3, "s"]]);
  return whole.filter(([count]) => count).map((part) => part.join(" ")).join(" ") || "0";
}

function moment(time) {
  const date = new Date(plan.zero + plan.origin + time);
  if (!isTimed) return String(time);
  if (plan.zero === null || isNaN(date)) return duration(plan.origin + time);
  return date.toISOString().replace("T", " ").replace(/(:00)?\.000Z|Z/, "");
}

// The tree. Only the rows in view exist.

let shown = [], chosen = null, chosenSteps = new Set();

function layTree() {
  shown = [...under(nodes[0], (node) => node.isOpen)];
  shown.forEach((node) => (node.depth = (node.parent?.depth ?? -1) + 1));
  $("#rows").style.height = `${shown.length * ROW}px`;
  drawTree();
}

function drawTree() {
  const from = Math.floor($("#tree").scrollTop / ROW);
  const rows = shown.slice(from, from + Math.ceil($("#tree").clientHeight / ROW) + 1).map((node, at) => {
    const isTask = node.children.length > 0;
    const mark = element("b", { onclick: () => fold(node, !node.isOpen) }, isTask ? (node.isOpen ? "▾" : "▸") : "•");
    const aria = { role: "treeitem", ariaLevel: node.depth + 1, ariaSelected: node === chosen, ariaExpanded: isTask ? node.isOpen : null };
    const row = element("div", { ...aria, className: critical.has(node.step) ? "critical" : "", onclick: () => choose(node) }, mark, node.label);
    row.style = `top: ${(from + at) * ROW}px; padding-left: ${4 + 14 * Math.min(node.depth, 16)}px`;
    return row;
  });
  $("#rows").replaceChildren(...rows);
}

function fold(node, isOpen) {
  node.isOpen = isOpen;
  layTree();
}

// The chart. A resource has as many tracks as it has steps at one time.

const tracks = [], users = new Map();
for (const step of steps.toSorted((a, b) => a.start - b.start)) {
  for (const name of step.resources.length ? step.resources : [null]) (users.get(name) ?? users.set(name, []).get(name)).push(step);
}
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
for (const [name, own] of [...users].sort(([a], [b]) => byName(a ?? "", b ?? ""))) {
  const [ending, free, taken, top] = [own.toSorted((a, b) => b.end - a.end), [], new Map(), tracks.length];
  for (const step of own) {
    while (taken.has(ending.at(-1)) && ending.at(-1).end <= step.start) free.push(taken.get(ending.pop()));
    const track = free.pop() ?? tracks.push({ name: name ?? "steps", isFirst: tracks.length === top, steps: [] }) - 1;
    tracks[track].steps.push(step);
    taken.set(step, track);
    step.track ??= track;
  }
}

const chart = $("#chart"), canvas = $("canvas");
let zoom = 1;
const scale = () => (zoom * Math.max(1, chart.clientWidth - MARGIN - 16)) / Math.max(1, last - first);
const xOf = (time) => MARGIN + (time - first) * scale() - chart.scrollLeft;

function zoomTo(wanted, x = (chart.clientWidth + MARGIN) / 2) {
  const time = (x + chart.scrollLeft - MARGIN) / scale();
  // Browsers cannot scroll through more than some millions of pixels.
  zoom = Math.max(1, Math.min(wanted, 8e6 / chart.clientWidth));
  $("#extent").style = `width: ${100 * zoom}%; height: ${AXIS + tracks.length * ROW}px; min-height: 100%`;
  chart.scrollLeft = time * scale() - x + MARGIN;
  drawChart();
}

function tickLength() {
  const round = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3], least = (plan.zero === null ? 110 : 150) / scale();
  const lengths = isTimed ? [...round, 15e3, 3e4, 6e4, 12e4, 3e5, 9e5, 18e5, 36e5, 72e5, 216e5, 432e5] : round;
  const unit = isTimed ? 864e5 : 1e4;
  return lengths.find((length) => length >= least) ?? unit * Math.ceil(least / unit);
}

function drawChart() {
  const [width, height, pen, style] = [chart.clientWidth, chart.clientHeight, canvas.getContext("2d"), getComputedStyle(chart)];
  const colours = Object.fromEntries(["paper", "ink", "faint", "rule", "bar", "critical", "chosen"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio, style: `width: ${width}px; height: ${height}px` });
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const box = (colour, ...place) => ((pen.fillStyle = colours[colour]), pen.fillRect(...place));
  const write = (colour, text, x, y, room) => {
    pen.save();
    pen.beginPath();
    pen.rect(x, y, room, ROW);
    pen.clip();
    pen.fillStyle = colours[colour];
    pen.fillText(text.slice(0, 200), x, y + ROW / 2);
    pen.restore();
  };
  const [perUnit, zero, tick, ticks] = [scale(), xOf(0), tickLength(), []];
  for (let time = Math.ceil((MARGIN - zero) / perUnit / tick) * tick; zero + time * perUnit < width; time += tick) ticks.push(time);
  ticks.forEach((time) => box("rule", zero + time * perUnit, 0, 1, height));
  const from = Math.floor(chart.scrollTop / ROW), top = AXIS - (chart.scrollTop % ROW);
  tracks.slice(from, from + Math.ceil(height / ROW)).forEach((track, at) => {
    const y = top + at * ROW;
    for (const step of track.steps) {
      const x = Math.max(zero + step.start * perUnit, MARGIN), right = Math.min(zero + step.end * perUnit, width);
      if (right < x - 0.5) continue;
      const size = step.start === step.end ? 3 : Math.max(right - x - 1, 1);
      box(critical.has(step) ? "critical" : "bar", x, y + 3, size, ROW - 6);
      if (chosenSteps.has(step)) box("chosen", x, y + ROW - 5, Math.max(size, 4), 3);
      if (size > 24) write("ink", step.label, x + 4, y, size - 6);
    }
    if (track.isFirst) box("rule", 0, y, width, 1);
    if (track.isFirst || at === 0) write("ink", track.name, 8, y, MARGIN - 14);
  });
  box("paper", 0, 0, width, AXIS);
  ticks.forEach((time) => write("faint", moment(time), zero + time * perUnit, 2, tick * perUnit));
}

// What is chosen

function choose(node) {
  chosen = node;
  chosenSteps = new Set([...under(node)].map((inner) => inner.step).filter(Boolean));
  for (let outer = node.parent; outer; outer = outer.parent) outer.isOpen = true;
  layTree();
  const [step] = chosenSteps, into = (low, at, high) => Math.max(low, Math.min(at, high));
  const y = shown.indexOf(node) * ROW;
  $("#tree").scrollTop = into(y + ROW - $("#tree").clientHeight, $("#tree").scrollTop, y);
  if (step && (xOf(step.end) < MARGIN || xOf(step.start) > chart.clientWidth)) chart.scrollLeft += xOf(step.start) - MARGIN - 40;
  if (node.step && !tracks.slice(chart.scrollTop / ROW, (chart.scrollTop + chart.clientHeight - AXIS) / ROW).some((track) => track.steps.includes(step))) {
    chart.scrollTop = (step.track - 1) * ROW;
  }
  drawChart();
  $("#details").replaceChildren(...(node.step ? describe(step) : [column(node.label, line(`${chosenSteps.size} step(s)`))]));
}

const line = (text) => element("p", {}, text);
const column = (title, ...parts) => element("div", {}, element("h2", {}, title), ...(parts.length ? parts : [element("p", { className: "faint" }, "nothing")]));

function describe(step) {
  const facts = [isTimed && `${moment(step.start)} to ${moment(step.end)}, for ${duration(step.end - step.start)}`];
  facts.push(step.resources.length && `Uses ${step.resources.join(", ")}`, critical.has(step) && "On the critical path");
  const waits = step.waits.slice(0, 50).map((other) => element("button", { onclick: () => choose(steps[other].node) }, steps[other].label));
  if (step.waits.length > 50) waits.push(` and ${step.waits.length - 50} more`);
  const changes = step.changes.map(([key, old, now]) => line(old ? `${key}: ${old} → ${now}` : key));
  return [column(step.label, "", ...facts.filter(Boolean).map(line)), column("Waits for", ...waits), column("Changes", ...changes)];
}

$("#summary").textContent = plan.summary;
$("#tree").onscroll = drawTree;
$("#tree").onkeydown = (event) => {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key], isOpen = { ArrowLeft: false, ArrowRight: true }[event.key];
  if (move) choose(shown[shown.indexOf(chosen) + move] ?? chosen ?? nodes[0]);
  else if (chosen && isOpen !== undefined) fold(chosen, isOpen);
  else return;
  event.preventDefault();
};
$("#fold").onclick = () => (nodes.forEach((node) => (node.isOpen = !node.parent)), layTree());
$("#unfold").onclick = () => (nodes.forEach((node) => (node.isOpen = true)), layTree());
$("#in").onclick = () => zoomTo(zoom * 2);
$("#out").onclick = () => zoomTo(zoom / 2);
$("#fit").onclick = () => zoomTo(1);
chart.onscroll = matchMedia("(prefers-color-scheme: dark)").onchange = drawChart;
chart.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomTo(zoom * 2 ** (-event.deltaY / 200), event.offsetX);
};
canvas.onclick = ({ offsetX: x, offsetY: y }) => {
  const track = y > AXIS && tracks[Math.floor((y - AXIS + chart.scrollTop) / ROW)];
  const distance = (step) => Math.max(xOf(step.start) - x, x - xOf(step.end));
  const step = track && track.steps.reduce((nearest, next) => (distance(next) < distance(nearest) ? next : nearest));
  if (step && distance(step) < 4) choose(step.node);
};
new ResizeObserver(() => (layTree(), zoomTo(zoom))).observe(document.body);
