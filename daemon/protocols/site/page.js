// The page talks to the daemon through the public routes alone. Text from the user or the model
// only ever becomes text nodes, in markdown.js too.

import { deleteConversation, newConversation, saveConversation, savedConversations } from "./conversations.js";
import { showGauges } from "./gauges.js";
import { element, renderMarkdown } from "./markdown.js";

const ALTERNATIVES = 5;
const POLL_MS = 500;

const $ = (id) => document.getElementById(id);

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
  maxTokens: 128,
  begin(prompt) {
    const paragraph = element("p", "", prompt);
    this.output.replaceChildren(paragraph);
    return { paragraph, fields: { prompt, logprobs: ALTERNATIVES }, show() {}, end() {} };
  },
  tokens: ({ logprobs }) => logprobs.tokens.map((token, i) => ({
    token,
    logprob: logprobs.token_logprobs[i],
    top_logprobs: Object.entries(logprobs.top_logprobs[i])
      .map(([other, logprob]) => ({ token: other, logprob }))
      .sort((a, b) => b.logprob - a.logprob),
  })),
};

/** A reply has two forms, and the style sheet shows one of them. */
function replyElement(text) {
  return element("div", "reply", element("div", "markdown", renderMarkdown(text)), element("p", "tokens"));
}

const chat = {
  tab: $("chat-tab"),
  output: $("conversation"),
  path: "v1/chat/completions",
  maxTokens: null,
  conversation: null,
  begin(content) {
    const { conversation } = this;
    const question = element("p", "user", content);
    const reply = replyElement("");
    const thinking = element("details", "thought", element("summary", "", "Thought"), element("p", ""));
    this.output.append(question, reply);
    $("prompt").value = "";
    Object.assign(conversation, { model: $("model").value, system: $("system").value });
    const opening = conversation.system ? [{ role: "system", content: conversation.system }] : [];
    const turn = { role: "user", content };
    return {
      paragraph: reply.lastChild,
      fields: { messages: [...opening, ...conversation.messages, turn], logprobs: true, top_logprobs: ALTERNATIVES },
      show(text, thought) {
        if (thought && !thinking.isConnected) reply.before(thinking);
        thinking.lastChild.textContent = thought;
        reply.firstChild.replaceChildren(renderMarkdown(text));
      },
      end(text) {
        if (conversation.deleted) return;
        if (text || thinking.isConnected) {
          conversation.messages.push(turn, { role: "assistant", content: text });
          saveConversation(conversation);
          listConversations();
        } else {
          // The turn failed, so the message goes back to the user.
          $("prompt").value ||= content;
          question.remove();
          reply.remove();
        }
      },
    };
  },
  // The token that ends the turn is not part of the message.
  tokens: ({ logprobs, finish_reason }) =>
    finish_reason === "stop" ? logprobs.content.slice(0, -1) : logprobs.content,
};

let mode = completion;
let modeIsChosen = false;
let running = null;

function setMode(chosen) {
  mode = chosen;
  document.body.classList.toggle("chatting", mode === chat);
  $("max-tokens").placeholder = mode.maxTokens ?? "no limit";
  for (const other of [completion, chat]) {
    other.tab.setAttribute("aria-selected", other === mode);
    other.output.hidden = other !== mode;
  }
}

// Conversations and models

function listConversations() {
  const { id } = chat.conversation;
  const options = savedConversations().map((saved) =>
    new Option(saved.messages[0].content.slice(0, 60), saved.id, false, saved.id === id));
  $("conversations").replaceChildren(new Option("New conversation", ""), ...options);
}

function openConversation(conversation = newConversation($("model").value, $("system").value)) {
  running?.abort();
  chat.conversation = conversation;
  chat.output.replaceChildren(...conversation.messages.map(({ role, content }) =>
    role === "user" ? element("p", "user", content) : replyElement(content)));
  chat.output.scrollTop = chat.output.scrollHeight;
  $("system").value = conversation.system;
  if ([...$("model").options].some(({ value }) => value === conversation.model))
    $("model").value = conversation.model;
  listConversations();
}

function listModels(status) {
  const names = status.models.map(({ model }) => model);
  if (names.join("\n") === [...$("model").options].map(({ value }) => value).join("\n")) return;
  const chosen = $("model").value || chat.conversation.model;
  $("model").replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

const modelStatus = async (name, signal) =>
  (await call(name ? `status/${encodeURIComponent(name)}` : "status", { signal })).json();

/** The API's defaults suit no small model, so these fill in what the model's files leave open. */
async function usualSampling(model, signal) {
  // Any request loads the model, and only then is its config known.
  await call("tokenize", { method: "POST", body: JSON.stringify({ model, prompt: "" }), signal });
  const own = (await modelStatus(model, signal)).sampling ?? {};
  const hasFilter = ["top_k", "top_p", "min_p"].some((name) => name in own);
  return { temperature: own.temperature ?? 0.6, min_p: hasFilter ? null : 0.1 };
}

async function requestBody(current, fields, signal) {
  const number = (id) => ($(id).value === "" ? null : Number($(id).value));
  const model = $("model").value;
  const usual = await usualSampling(model, signal);
  return JSON.stringify({
    ...fields,
    model,
    min_p: usual.min_p,
    temperature: number("temperature") ?? usual.temperature,
    max_tokens: number("max-tokens") ?? current.maxTokens,
    seed: number("seed"),
    stream: true,
    stream_options: { include_usage: true },
  });
}

async function generate(current, signal) {
  const { paragraph, fields, show, end } = current.begin($("prompt").value);
  const decoder = new TextDecoder();
  const sent = performance.now();
  let first = 0;
  let count = 0;
  let text = "";
  let thought = "";
  try {
    const body = await requestBody(current, fields, signal);
    for await (const event of events(await call(current.path, { method: "POST", body, signal }))) {
      if (event.usage) {
        $("usage").textContent = `${event.usage.prompt_tokens} in, ${event.usage.completion_tokens} out`;
        continue;
      }
      const [choice] = event.choices;
      const { output } = current;
      const following = output.scrollHeight - output.scrollTop - output.clientHeight < 80;
      text += choice.text ?? choice.delta.content;
      thought += choice.delta?.reasoning_content ?? "";
      show(text, thought);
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
    end(text);
  }
}

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (running) return running.abort();
  running = new AbortController();
  modeIsChosen = true;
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
  if (mode === chat) openConversation();
  mode.output.replaceChildren();
  $("alternatives").replaceChildren();
  showError("");
});

$("conversations").addEventListener("change", ({ target }) => {
  openConversation(savedConversations().find(({ id }) => id === target.value));
});

$("delete").addEventListener("click", () => {
  chat.conversation.deleted = true;
  deleteConversation(chat.conversation);
  openConversation();
});

for (const each of [completion, chat]) {
  each.tab.addEventListener("click", () => {
    modeIsChosen = true;
    setMode(each);
    showError("");
  });
  each.output.addEventListener("pointerover", (event) => select(event.target));
  each.output.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const spans = [...each.output.querySelectorAll(".token")];
    if (step) select(spans[spans.indexOf(selected) + step]);
  });
}

openConversation(savedConversations()[0]);
setMode(completion);

async function poll() {
  // The model may have been removed since it was picked.
  const status = await modelStatus($("model").value).catch((error) => {
    if (error.status !== 404) throw error;
    return modelStatus("");
  });
  listModels(status);
  showGauges(status);
  if (!modeIsChosen) setMode(status.chat === false ? completion : chat);
}

// Asking again with a key that was refused would only fill the daemon's log.
let refusedKey = null;

for (;;) {
  const key = $("key").value;
  try {
    if (!document.hidden && key !== refusedKey) await poll();
  } catch (error) {
    if (error.status === 401) refusedKey = key;
    $("engine").textContent = error.status === 401 ? "Enter an API key below." : "The daemon does not answer.";
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
