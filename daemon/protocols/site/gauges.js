// The figures of one model, which count every client.

import { element } from "./markdown.js";

const HISTORY_POINTS = 60;

const $ = (id) => document.getElementById(id);
const rates = Array(HISTORY_POINTS).fill(0);
let previous = null;

function showRate(status) {
  const comparable = previous?.model === status.model && previous.totals && status.totals;
  const seconds = status.uptime_seconds - previous?.uptime_seconds;
  const tokens = comparable ? status.totals.generated_tokens - previous.totals.generated_tokens : 0;
  previous = status;
  if (!(seconds > 0 && tokens >= 0)) return; // It is the first status, or the daemon restarted.
  rates.shift();
  rates.push(tokens / seconds);
  $("throughput").textContent = Math.round(rates.at(-1));
  const peak = Math.max(1, ...rates);
  const points = rates.map((rate, i) => `${i},${20 - (20 * rate) / peak}`);
  $("history").setAttribute("points", `0,20 ${points.join(" ")} ${HISTORY_POINTS - 1},20`);
}

export function showGauges(status) {
  const { tasks, cache, depth = 0, cycles_queued: queued } = status;
  $("engine").textContent = tasks ? `${status.weights} on ${status.device}`
    : status.state === "loading" ? "Loading…" : "It loads when you send.";
  $("depth").textContent = tasks ? `${queued} of ${depth} cycles` : "–";
  $("cycles").replaceChildren(
    ...Array.from({ length: depth }, (_, i) => element("i", i < queued ? "queued" : "")));
  $("tasks").textContent = tasks ? `${tasks.running} running, ${tasks.waiting} waiting` : "–";
  $("cache").textContent = tasks ? `${cache.blocks_used} of ${cache.blocks} blocks` : "–";
  showRate(status);
}
