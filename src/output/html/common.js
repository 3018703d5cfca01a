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
const known = (value, format) => (value == null ? "–" : format(value));

// Without the effects whose causes are among them.
const leading = findings => findings.filter(({ caused_by }) => !findings.some(it => it.kind === caused_by?.kind && it.subject === caused_by.subject));

function findingCard(finding, badge = finding.severity, tone = finding.severity) {
  const title = [html("span", { class: "badge" }, badge), finding.kind, " ", html("span", { class: "name" }, finding.subject)];
  return html("section", { class: `finding ${tone}` }, html("h2", null, title), html("p", null, finding.evidence), tone !== "good" && facts([
    ...finding.effects.map(effect => ["Effect", `${effect.kind} ${effect.subject}: ${effect.evidence}`]),
    ["When", `${clock(finding.start)} to ${clock(finding.end)} UTC`],
    ["Clients", finding.clients.join(", ")],
    ["Also", finding.related.join(", ")],
    ["Remedy", finding.remedy],
    ["Detail", html("code", null, `${data.origin} ${finding.drill_down}`)],
  ]));
}

// The powers of two from the first bin of any spread to the last.
function bounds(spreads) {
  const all = spreads.flatMap(spread => spread.histogram.map(([bound]) => bound));
  const list = [];
  for (let bound = Math.min(...all), last = largest(all); bound <= last; bound *= 2) list.push(bound);
  return list;
}

// One or two spreads as bars of their shares.
function histogram(spreads, format = micros) {
  const bins = bounds(spreads);
  const shares = spreads.map(spread => bins.map(bound => (new Map(spread.histogram).get(bound) ?? 0) / spread.count));
  const [tallest, step] = [largest(shares.flat()), 540 / bins.length];
  const width = (step - 4) / spreads.length;
  const bar = side => (share, bin) => {
    const height = share && Math.max(1.5, (130 * share) / tallest);
    const x = 10 + bin * step + side * width;
    return svg("rect", { x, y: 146 - height, width, height, fill: side + 1 < spreads.length ? "var(--soft)" : "var(--accent)" },
      svg("title", null, `below ${format(bins[bin])}: ${percent(share)}`));
  };
  const every = Math.ceil(bins.length / 8);
  return svg("svg", { viewBox: "0 0 560 168", role: "img", "aria-label": "histogram" },
    shares.map((series, side) => series.map(bar(side))),
    spreads.length === 1 && shares[0].map((share, bin) => share >= (bins.length > 10 ? 0.01 : 1e-9) && svg("text", { x: 8 + (bin + 0.5) * step, y: 141 - (130 * share) / tallest, "text-anchor": "middle" }, percent(share))),
    bins.map((bound, bin) => bin % every === 0 && svg("text", { x: 8 + (bin + 0.5) * step, y: 162, "text-anchor": "middle" }, `< ${format(bound)}`)));
}

// A column is a heading, the value to sort by, and how to show it. Only the rows in sight are built.
function table(title, rows, columns, detail) {
  if (!rows.length) return null;
  columns = columns.filter(([, value]) => rows.some(row => value(row) != null));
  const [body, tally, more] = [html("tbody"), html("span", { class: "soft" }), html("button", { class: "more" }, "Show more")];
  let [order, filter, limit] = [[...rows], "", 15];
  const toggle = (row, line) => () => {
    if (line.nextSibling?.className === "detail") line.nextSibling.remove();
    else line.after(html("tr", { class: "detail" }, html("td", { colspan: columns.length }, detail(row))));
  };
  const line = row => {
    const cells = columns.map(([, value, format]) => format
      ? html("td", null, known(value(row), shown => format(shown, row)))
      : html("td", { class: "name left" }, value(row) === "" ? '""' : value(row)));
    const element = html("tr", detail && { class: "opens", tabindex: 0 }, cells);
    if (detail) {
      element.onclick = toggle(row, element);
      element.onkeydown = event => event.key === "Enter" && element.click();
    }
    return element;
  };
  const draw = () => {
    const matching = order.filter(row => String(columns[0][1](row)).toLowerCase().includes(filter));
    body.replaceChildren(...matching.slice(0, limit).map(line));
    tally.textContent = rows.length > 15 ? ` ${count(Math.min(limit, matching.length))} of ${count(matching.length)}` : "";
    more.hidden = matching.length <= limit;
  };
  const sortBy = value => event => {
    const heading = event.target.parentNode;
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign < 0 ? "descending" : "ascending";
    order.sort((a, b) => (value(a) == null) - (value(b) == null) || sign * ((value(a) > value(b)) - (value(a) < value(b))));
    draw();
  };
  more.onclick = () => { limit += 200; draw(); };
  const oninput = event => { filter = event.target.value.toLowerCase(); draw(); };
  const headings = columns.map(([heading, value, format]) => html("th", { class: format ? null : "left" }, html("button", { onclick: sortBy(value) }, heading)));
  draw();
  return html("section", { id: title.toLowerCase().replaceAll(" ", "-") },
    html("div", { class: "tools" }, html("h2", null, title, tally), rows.length > 5 && html("input", { type: "search", placeholder: "Filter", "aria-label": `Filter ${title}`, oninput })),
    html("div", { class: "scroll" }, html("table", null, html("thead", null, html("tr", null, headings)), body)), more);
}

const show = (...parts) => main.append(...parts.flat().filter(Boolean));
