// Turns a model's Markdown into elements. It builds them one by one and never parses HTML, so
// whatever the text holds stays text. An image becomes a link, so nothing is fetched unasked.

const MAX_DEPTH = 16;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) made.append(child);
  return made;
}

// Every span is bounded in length, so that a text full of marks takes linear time.
const SPAN = new RegExp([
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`{1,3})(?<code>[^`].{0,2000}?)\k<ticks>/,
  /!?\[(?<label>[^\]]{0,500})\]\((?<address>[^\s)]{1,2000})\)/,
  /\*\*(?<strong>\S.{0,2000}?)\*\*(?!\*)/,
  /~~(?<del>\S.{0,2000}?)~~/,
  /\*(?<em>[^\s*][^*]{0,2000})(?<!\s)\*/,
  /\b_(?<underscored>[^\s_][^_]{0,2000})_\b/,
].map((pattern) => pattern.source).join("|"), "gs");

function link(label, address) {
  const safe = /^(https?:\/\/|mailto:)/i.test(address);
  if (!safe) return `[${label}](${address})`;
  return Object.assign(element("a", "", label || address),
                       { href: address, target: "_blank", rel: "noopener noreferrer" });
}

function span(groups, depth) {
  if (groups.escaped) return groups.escaped;
  if (groups.code) return element("code", "", groups.code);
  if (groups.address) return link(groups.label, groups.address);
  const tag = groups.strong ? "strong" : groups.del ? "del" : "em";
  return element(tag, "", inline(groups[tag] ?? groups.underscored, depth + 1));
}

function inline(text, depth = 0) {
  const nodes = document.createDocumentFragment();
  let done = 0;
  for (const match of depth < MAX_DEPTH ? text.matchAll(SPAN) : []) {
    nodes.append(text.slice(done, match.index), span(match.groups, depth));
    done = match.index + match[0].length;
  }
  nodes.append(text.slice(done));
  return nodes;
}

const FENCE = /^\s{0,3}(`{3,}|~{3,})/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])( *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^[ |:]*-[ |:-]*$/;

/** Takes lines off the front for as long as `belongs` holds. */
function takeWhile(lines, belongs) {
  const end = lines.findIndex((line) => !belongs(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function codeBlock(lines) {
  const fence = lines.shift().match(FENCE)[1];
  const code = takeWhile(lines, (line) => !line.trim().startsWith(fence));
  lines.shift();
  return element("pre", "", element("code", "", code.join("\n")));
}

function list(lines, depth) {
  const first = lines[0].match(ITEM)[1];
  const made = first ? Object.assign(element("ol"), { start: Number(first) }) : element("ul");
  for (let item; (item = lines[0]?.match(ITEM)) && !item[1] === !first; ) {
    const indent = new RegExp(`^ {1,${item[0].length}}`);
    const own = [lines.shift().slice(item[0].length)];
    for (const line of takeWhile(lines, (next) => /^( {2}|\s*$)/.test(next))) own.push(line.replace(indent, ""));
    made.append(element("li", "", blocks(own, depth + 1)));
  }
  return made;
}

function table(lines) {
  const made = element("table");
  takeWhile(lines, (line) => line.includes("|")).forEach((line, index) => {
    if (index === 1) return;
    const row = made.insertRow();
    for (const cell of line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/))
      row.append(element(index === 0 ? "th" : "td", "", inline(cell.trim())));
  });
  return made;
}

function block(lines, depth) {
  const [line, next = ""] = lines;
  if (FENCE.test(line)) return codeBlock(lines);
  if (HEADING.test(line)) {
    const [, marks, title] = lines.shift().match(HEADING);
    return element(`h${Math.min(marks.length + 2, 6)}`, "", inline(title));
  }
  if (RULE.test(line)) return lines.shift(), element("hr");
  if (depth < MAX_DEPTH && ITEM.test(line)) return list(lines, depth);
  if (depth < MAX_DEPTH && QUOTE.test(line)) {
    const quoted = takeWhile(lines, (one) => QUOTE.test(one)).map((one) => one.replace(QUOTE, ""));
    return element("blockquote", "", blocks(quoted, depth + 1));
  }
  if (line.includes("|") && next.includes("|") && TABLE_RULE.test(next)) return table(lines);
  const goesOn = (one) => one.trim() && ![FENCE, HEADING, RULE, QUOTE, ITEM, /^\|/].some((start) => start.test(one));
  return element("p", "", inline([lines.shift()].concat(takeWhile(lines, goesOn)).join("\n")));
}

function blocks(lines, depth) {
  const nodes = document.createDocumentFragment();
  while (takeWhile(lines, (line) => !line.trim()), lines.length) nodes.append(block(lines, depth));
  return nodes;
}

export const renderMarkdown = (text) => blocks(text.split(/\r?\n/), 0);
