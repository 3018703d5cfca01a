"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");

// Strings become text nodes, and nothing else on this page writes markup.
const build = create => (tag, attributes, ...children) => {
  const element = create(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(3).filter(child => child != null && child !== false));
  return element;
};
const html = build(tag => document.createElement(tag));
const svg = build(tag => document.createElementNS("http://www.w3.org/2000/svg", tag));
const card = (title, ...content) => html("section", null, html("h2", null, title), content);
const pair = (...cards) => html("div", { class: "pair" }, cards);
const facts = lines =>
  html("dl", null, lines.filter(([, text]) => text).map(([label, text]) => [html("dt", { class: label }, label), html("dd", null, text)]));
const largest = values => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

const scaled = units => value => {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return +value.toPrecision(3) + units[unit];
};
const count = value => value.toLocaleString("en-US");
const rate = scaled(["/s", "k/s", "M/s"]);
const bytes = scaled([" B", " kB", " MB", " GB", " TB"]);
const micros = scaled([" µs", " ms", " s"]);
const percent = share =>
  share === 0 ? "0%" : share < 0.0005 ? "<0.1%" : share < 1 && share > 0.99 ? Math.min(99.9, 100 * share).toFixed(1) + "%" : (100 * share).toFixed(share < 0.0995 ? 1 : 0) + "%";
const clock = time => new Date(time).toISOString().slice(11, 23);
const day = time => new Date(time).toISOString().slice(0, 19).replace("T", " ") + " UTC";
const sum = values => values.reduce((all, value) => all + value, 0);
const known = (value, format) => (value == null ? "–" : format(value));

// Without the effects whose causes are among them.
const leading = findings => findings.filter(({ caused_by }) => !findings.some(it => it.kind === caused_by?.kind && it.subject === caused_by.subject));

// A closed one shows only its headline. `more` are further lines.
function findingCard(finding, { badge = finding.severity, tone = finding.severity, isOpen = true, more = [] } = {}) {
  const title = [html("span", { class: "badge" }, badge), finding.kind, " ", html("span", { class: "name" }, finding.subject)];
  const client = (host, index) => (finding.applications[index] ? `${host} (${finding.applications[index]})` : host);
  const episodes = finding.episodes.map(({ start, end }) => `${clock(start)} to ${clock(end)}`);
  const advice = [
    ...finding.effects.map(effect => ["Effect", `${effect.kind} ${effect.subject}: ${effect.evidence}`]),
    ["Remedy", finding.remedy],
    ["When", `${episodes.length > 1 ? `${episodes.length} times: ` : ""}${episodes.slice(0, 10).join(", ")}${episodes.length > 10 ? " and later," : ""} UTC`],
    ["Clients", finding.clients.map(client).join(", ") + (finding.more_clients ? ` and at least ${finding.more_clients} more` : "")],
    ["Also", finding.related.join(", ")],
  ];
  const command = ["Detail", html("code", null, `${data.origin} ${finding.drill_down}`)];
  return html("details", { class: `finding ${tone}`, open: isOpen ? "" : null }, html("summary", null, html("h2", null, title)),
    tone === "good" ? facts([["Before", finding.evidence], ...more]) : [html("p", null, finding.evidence), facts([...advice, ...more, command])]);
}

function show(title, subtitle, ...parts) {
  document.title = `${title}, ${subtitle}`;
  main.append(html("h1", null, title, " ", html("small", null, subtitle)), ...parts.flat().filter(Boolean));
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(it => (it.open = true)));
