// The page talks to the daemon through the public routes alone. Text from the user or the model
// only ever becomes text nodes.

const ALTERNATIVES = 5;
const POLL_MS = 500;
const HISTORY_POINTS = 60;

const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function showError(message) {
  $("error").textContent = message;
  $("error").hidden = !message;
}

async function call(path, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if ($("key").value) headers.Authorization = `Bearer ${$("key").value.trim()}`;
  const response = await fetch(path, { ...options, headers });
  if (response.status === 401) $("key-label").hidden = false;
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) throw new Error("The connection ended before the reply did.");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (!line.startsWith("data: ")) continue;
      const event = JSON.parse(line.slice(6));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
}

// Tokens

const details = new WeakMap();
let selected = null;

/** The square root spreads out the low probabilities, where most sampled tokens are. */
function paint(target, logprob) {
  target.style.setProperty("--hue", 165 * Math.exp(logprob / 2));
  target.style.setProperty("--share", `${100 * Math.exp(logprob)}%`);
}

function select(span) {
  if (!details.has(span)) return;
  selected?.classList.remove("selected");
  selected = span;
  span.classList.add("selected");
  const { token, logprob, top_logprobs: top } = details.get(span);
  const rows = top.some((other) => other.token === token) ? top : [...top, { token, logprob }];
  $("alternatives").replaceChildren(...rows.map((row) => {
    const label = element("code", "", row.token.replaceAll(" ", "·").replaceAll("\n", "↵"));
    const percent = `${(100 * Math.exp(row.logprob)).toPrecision(3)}%`;
    const item = element("li", row.token === token ? "chosen" : "", label, percent);
    paint(item, row.logprob);
    return item;
  }));
}

/** A token that is part of a character is spelled "bytes:\xf0\x9f". */
function bytesOf(token) {
  if (!/^bytes:(\\x[0-9a-f]{2})+$/.test(token)) return new TextEncoder().encode(token);
  return Uint8Array.from(token.split("\\x").slice(1), (digits) => parseInt(digits, 16));
}

// The two tabs. Each gives its tokens in the shape that chat's log-probabilities have.

const completion = {
  tab: $("complete-tab"),
  output: $("completion"),
  path: "v1/completions",
  begin(prompt) {
    const paragraph = element("p", "", prompt);
    this.output.replaceChildren(paragraph);
    return { paragraph, fields: { prompt, logprobs: ALTERNATIVES } };
  },
  tokens: ({ logprobs }) => logprobs.tokens.map((token, i) => ({
    token,
    logprob: logprobs.token_logprobs[i],
    top_logprobs: Object.entries(logprobs.top_logprobs[i])
      .map(([other, logprob]) => ({ token: other, logprob }))
      .sort((a, b) => b.logprob - a.logprob),
  })),
  end() {},
  clear() {},
};

const chat = {
  tab: $("chat-tab"),
  output: $("conversation"),
  path: "v1/chat/completions",
  messages: [],
  begin(content) {
    const paragraph = element("p", "");
    this.output.append(element("p", "user", content), paragraph);
    this.messages.push({ role: "user", content });
    $("prompt").value = "";
    const fields = { messages: this.messages, logprobs: true, top_logprobs: ALTERNATIVES };
    return { paragraph, fields };
  },
  // The token that ends the turn is not part of the message.
  tokens: ({ logprobs, finish_reason }) =>
    finish_reason === "stop" ? logprobs.content.slice(0, -1) : logprobs.content,
  end(content) {
    if (this.messages.length === 0) return; // The conversation was cleared meanwhile.
    if (content) {
      this.messages.push({ role: "assistant", content });
    } else {
      // The turn failed, so the message goes back to the user.
      $("prompt").value ||= this.messages.at(-1).content;
      this.messages.pop();
      this.output.lastChild.remove();
      this.output.lastChild.remove();
    }
  },
  clear() {
    this.messages = [];
  },
};

let mode = completion;
let running = null;

async function generate(current, signal) {
  const number = (id) => ($(id).value === "" ? null : Number($(id).value));
  const { paragraph, fields } = current.begin($("prompt").value);
  const body = JSON.stringify({
    ...fields,
    temperature: number("temperature"),
    max_tokens: number("max-tokens"),
    seed: number("seed"),
    stream: true,
    stream_options: { include_usage: true },
  });
  const decoder = new TextDecoder();
  const sent = performance.now();
  let first = 0;
  let count = 0;
  let text = "";
  try {
    for await (const event of events(await call(current.path, { method: "POST", body, signal }))) {
      if (event.usage) {
        $("usage").textContent = `${event.usage.prompt_tokens} in, ${event.usage.completion_tokens} out`;
        continue;
      }
      const [choice] = event.choices;
      const { output } = current;
      const following = output.scrollHeight - output.scrollTop - output.clientHeight < 80;
      text += choice.text ?? choice.delta.content;
      for (const token of current.tokens(choice)) {
        const span = element("span", "token", decoder.decode(bytesOf(token.token), { stream: true }));
        paint(span, token.logprob);
        details.set(span, token);
        paragraph.append(span);
        count += 1;
      }
      if (following || !first) output.scrollTop = output.scrollHeight;
      if (!output.matches(":hover, :focus")) select(paragraph.lastChild);

      const now = performance.now();
      first ||= now;
      $("first-token").textContent = `${Math.round(first - sent)} ms`;
      if (now > first) $("speed").textContent = `${Math.round((1000 * (count - 1)) / (now - first))} tokens a second`;
      $("usage").textContent = `${count} out`;
    }
  } finally {
    current.end(text);
  }
}

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return running.abort();
  running = new AbortController();
  $("send").textContent = "Stop";
  showError("");
  await generate(mode, running.signal).catch((error) => {
    if (error.name !== "AbortError") showError(error.message);
  });
  running = null;
  $("send").textContent = "Send";
});

$("prompt").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!running) $("form").requestSubmit();
});

$("clear").addEventListener("click", () => {
  running?.abort();
  mode.clear();
  mode.output.replaceChildren();
  $("alternatives").replaceChildren();
  showError("");
});

for (const each of [completion, chat]) {
  each.tab.addEventListener("click", () => {
    mode = each;
    showError("");
    for (const other of [completion, chat]) {
      other.tab.setAttribute("aria-selected", other === mode);
      other.output.hidden = other !== mode;
    }
  });
  each.output.addEventListener("pointerover", (event) => select(event.target));
  each.output.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const spans = [...each.output.querySelectorAll(".token")];
    if (step) select(spans[spans.indexOf(selected) + step]);
  });
}

// The daemon's figures, which count every client.

const rates = Array(HISTORY_POINTS).fill(0);
let previous = null;

function showStatus(status) {
  const { tasks, cache, totals, depth, cycles_queued: queued } = status;
  $("model").textContent = status.model;
  $("engine").textContent = `${status.weights} on ${status.device}`;
  $("depth").textContent = `${queued} of ${depth} cycles`;
  $("cycles").replaceChildren(
    ...Array.from({ length: depth }, (_, i) => element("i", i < queued ? "queued" : "")));
  $("tasks").textContent = `${tasks.running} running, ${tasks.waiting} waiting`;
  $("cache").textContent = `${cache.blocks_used} of ${cache.blocks} blocks`;

  const seconds = status.uptime_seconds - previous?.uptime_seconds;
  const tokens = totals.generated_tokens - previous?.totals.generated_tokens;
  previous = status;
  if (!(seconds > 0 && tokens >= 0)) return; // It is the first status, or the daemon restarted.
  rates.shift();
  rates.push(tokens / seconds);
  $("throughput").textContent = Math.round(rates.at(-1));
  const peak = Math.max(1, ...rates);
  const points = rates.map((rate, i) => `${i},${20 - (20 * rate) / peak}`);
  $("history").setAttribute("points", `0,20 ${points.join(" ")} ${HISTORY_POINTS - 1},20`);
}

// Asking again with a key that was refused would only fill the daemon's log.
let refusedKey = null;

for (;;) {
  const key = $("key").value;
  try {
    if (!document.hidden && key !== refusedKey) showStatus(await (await call("status")).json());
  } catch (error) {
    if (error.status === 401) refusedKey = key;
    $("engine").textContent = error.status === 401 ? "Enter an API key below." : "The daemon does not answer.";
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
