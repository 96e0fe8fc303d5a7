"use strict";
// Times count from the start of the stretch shown. Node ids only ever become text content.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [A, B, START, END] = data.contacts;
const GRID = 4000, SIZE = 1000, MARGIN = 25;
const RADIUS = Math.max(2.5, Math.min(7, 60 / Math.sqrt(data.ids.length)));
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
let time = 0, playing = false, lastFrame = 0, places = [];

// The last of `count` sorted times that is not after t, or -1.
function lastUpTo(count, timeOf, t) {
  let low = 0, high = count;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(middle) > t) high = middle; else low = middle + 1;
  }
  return low - 1;
}

// Where a node is on the canvas, or null while it is absent.
function placeOf(track, t) {
  const row = 4 * lastUpTo(track.length / 4, (k) => track[4 * k], Math.min(t, data.span - 0.011));
  if (row < 0 || !track[row + 3]) return null;
  const part = (t - track[row]) / (track[row + 4] - track[row]);
  const scaled = (k) => MARGIN + ((track[row + k] + part * (track[row + 4 + k] - track[row + k])) / GRID) * (SIZE - 2 * MARGIN);
  return [scaled(1), SIZE - scaled(2)];
}

function linksBetween(from, to) {
  const found = new Map();
  for (let k = 0; k < A.length; k++) if (START[k] < to && END[k] > from) found.set(`${A[k]} ${B[k]}`, [A[k], B[k]]);
  return found;
}

function drawLinks(pen, links, name, width, dashes = []) {
  pen.beginPath();
  for (const [a, b] of links) {
    if (places[a] && places[b]) { pen.moveTo(...places[a]); pen.lineTo(...places[b]); }
  }
  Object.assign(pen, { strokeStyle: colour(name), lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
}

function drawNodes(pen, nodes, name, radius) {
  pen.beginPath();
  for (const node of nodes) {
    if (places[node]) { pen.moveTo(...places[node]); pen.arc(...places[node], radius, 0, 2 * Math.PI); }
  }
  pen.fillStyle = colour(name);
  pen.fill();
}

function blank(id) {
  const pen = byId(id).getContext("2d");
  pen.clearRect(0, 0, SIZE, SIZE);
  return pen;
}

function clockText(t) {
  const s = Math.floor(data.start + t), two = (n) => String(n).padStart(2, "0");
  return `${Math.floor(s / 3600)}:${two(Math.floor(s / 60) % 60)}:${two(s % 60)}`;
}

function drawLive() {
  const pen = blank("live"), links = linksBetween(time, time + 1e-6);
  drawNodes(pen, data.ids.keys(), "node", RADIUS);
  drawLinks(pen, links.values(), "link", 2.5);
  drawNodes(pen, [...links.values()].flat(), "link", RADIUS); // a short link would hide behind its nodes
  byId("links").textContent = `${links.size} links.`;
  const hops = data.paths[byId("message").value]?.[1] ?? [];
  const reached = hops.filter(([, at]) => at <= time).map(([node]) => node);
  drawLinks(pen, reached.slice(1).map((node, k) => [reached[k], node]), "path", 5);
  drawNodes(pen, reached, "path", RADIUS + 4);
  pen.font = "26px system-ui, sans-serif";
  for (const [node] of hops) if (places[node]) pen.fillText(data.ids[node], places[node][0] + 13, places[node][1] - 11);
  byId("path").textContent = hops.map(([node, at]) => `${data.ids[node]} (${clockText(at)})`).join(" → ");
}

function drawForecast() {
  const pen = blank("predicted");
  const [from, length, flat] = data.forecasts[Math.max(0, lastUpTo(data.forecasts.length, (k) => data.forecasts[k][0], time))];
  const missed = linksBetween(from, from + length), hits = [], wrong = [];
  for (let k = 0; k < flat.length; k += 3) {
    const [a, b] = [Math.min(flat[k], flat[k + 1]), Math.max(flat[k], flat[k + 1])];
    if (flat[k + 2] >= Number(byId("least").value)) (missed.delete(`${a} ${b}`) ? hits : wrong).push([a, b]);
  }
  drawLinks(pen, missed.values(), "missed", 1.5);
  drawNodes(pen, data.ids.keys(), "node", RADIUS);
  drawLinks(pen, hits, "hit", 3);
  drawNodes(pen, hits.flat(), "hit", RADIUS);
  drawLinks(pen, wrong, "wrong", 3, [9, 6]);
  byId("slice").textContent = `Forecast for ${clockText(from)} to ${clockText(from + length)}, and what then happened`;
  byId("hits").textContent = `${hits.length} came true`;
  byId("wrong").textContent = `${wrong.length} did not`;
  byId("missed").textContent = `${missed.size} other contacts.`;
}

function show(t) {
  time = Math.max(0, Math.min(t, data.span));
  places = data.tracks.map((track) => placeOf(track, time));
  byId("scrub").value = time;
  byId("clock").textContent = clockText(time);
  drawLive();
  if (data.forecasts.length) drawForecast();
}

function frame(now) {
  if (!playing) return;
  show(time + (Math.max(0, now - lastFrame) / 1000) * Number(byId("speed").value));
  lastFrame = now;
  if (time >= data.span) setPlaying(false); else requestAnimationFrame(frame);
}

function setPlaying(on) {
  playing = on;
  byId("play").textContent = on ? "Pause" : "Play";
  if (on && time >= data.span) time = 0;
  lastFrame = performance.now();
  if (on) requestAnimationFrame(frame);
}

function point(event) {
  const box = event.target.getBoundingClientRect();
  const x = ((event.clientX - box.left) / box.width) * SIZE, y = ((event.clientY - box.top) / box.height) * SIZE;
  const distances = places.map((place) => (place ? Math.hypot(place[0] - x, place[1] - y) : Infinity));
  const nearest = Math.min(...distances);
  byId("pointed").textContent = nearest < 25 ? `Node ${data.ids[distances.indexOf(nearest)]}` : "Point at a node for its id.";
}

const usual = 10 ** Math.max(0, Math.round(Math.log10(data.span / 300)));
for (const speed of [usual / 10, usual, 3 * usual, 10 * usual]) byId("speed").add(new Option(`${speed}×`, speed, false, speed === usual));
data.paths.forEach(([name, hops], k) => {
  byId("message").add(new Option(`${name}: ${data.ids[hops[0][0]]} → ${data.ids[hops.at(-1)[0]]}, ${hops.length - 1} hops`, k));
});
byId("play").addEventListener("click", () => setPlaying(!playing));
byId("scrub").addEventListener("input", (event) => show(Number(event.target.value)));
byId("message").addEventListener("change", (event) => show(data.paths[event.target.value]?.[1].at(-1)[1] ?? time));
byId("least")?.addEventListener("change", () => show(time));
for (const canvas of document.querySelectorAll("canvas")) canvas.addEventListener("mousemove", point);
show(data.forecasts[0]?.[0] ?? 0);
