const { diff } = data;
const measures = [
  ["rate", "rate", side => side.rate ?? side.rate_below, (value, side) => (side.rate == null ? "below " : "") + rate(value)],
  ["share", null, side => side.share, percent],
  ["bytes", "size", side => side.bytes_per_second, value => `${bytes(value)}/s`],
  ["busy", "server_time", side => side.server_time_per_second, percent],
  ["p50", "p50", side => side.latency_us?.p50, micros],
  ["p99", "p99", side => side.latency_us?.p99, micros],
  ["p99.9", null, side => side.latency_us?.p999, micros],
  ["max", null, side => side.latency_us?.max, micros],
  ["misses", "miss_rate", side => side.miss_rate, percent],
  ["errors", "error_rate", side => side.error_rate || null, percent],
];

const cell = (value, format, side) => known(value(side), shown => format(shown, side));
const mark = (row, change) => ({ rose: " ▲", fell: " ▼" })[row.changes[change]];

// A column sorts by the size of its change, and marks the changes that are more than noise.
const columns = measures.map(([heading, change, value, format]) => [
  heading,
  row => (value(row.before) ?? value(row.after)) == null ? null : Math.abs((value(row.after) ?? 0) - (value(row.before) ?? 0)),
  (_, row) => html("span", { class: row.changes[change] ? "change changed" : "change soft" },
    html("span", null, cell(value, format, row.before)), html("span", null, `→ ${cell(value, format, row.after)}`, mark(row, change))),
]);

function latencies(row) {
  const spreads = [row.before.latency_us, row.after.latency_us];
  if (!spreads.every(Boolean)) return html("p", { class: "soft" }, "Only one side has latencies, or neither.");
  return html("div", null, histogram(spreads), html("div", { class: "legend" }, swatch("var(--soft)", "before"), swatch("var(--accent)", "after")));
}

function totals({ before, after }) {
  const line = ([heading, change, value, format]) => html("tr", { class: diff.totals.changes[change] ? "changed" : null }, html("td", null, heading),
      [before, after].map(side => html("td", null, cell(value, format, side))), html("td", null, mark(diff.totals, change)));
  const shown = measures.filter(([heading, , value]) => heading !== "share" && (value(before) ?? value(after)) != null);
  const headings = html("tr", null, ["", "before", "after", ""].map(text => html("th", null, text)));
  return html("section", { id: "totals" }, html("h2", null, "Totals"), html("table", null, headings, shown.map(line)), html("p", { class: "soft" }, data.marks));
}

const afterwards = finding => [["Now", diff.findings.resolved_figures[diff.findings.resolved.indexOf(finding)]]];
const section = title => table(title, diff[title.toLowerCase()], [["name", row => row.name], ...columns], { detail: latencies });
const sides = [diff.before, diff.after].map((side, index) => data.names[index] ?? day(side.capture.start));
show(diff.verdict.headline, `${sides.join(" → ")}${data.names[1] ? `, ${day(diff.after.capture.start)}` : ""}`,
  pair(html("div", null, card("What changed", facts(data.overview)), card("Latency", latencies(diff.totals))), totals(diff.totals)),
  leading(diff.findings.new).map(finding => findingCard(finding, { badge: `new ${finding.severity}` })),
  leading(diff.findings.remaining).map(finding => findingCard(finding, { badge: "still there" })),
  leading(diff.findings.resolved).map(finding => findingCard(finding, { badge: "resolved", tone: "good", more: afterwards(finding) })),
  ["Keys", "Patterns", "Commands", "Clients", "Nodes", "Slots"].map(section));
