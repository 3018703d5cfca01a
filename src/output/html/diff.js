const { diff } = data;
const measures = [
  ["rate", "rate", side => side.rate ?? side.rate_below, (value, side) => (side.rate == null ? "below " : "") + rate(value)],
  ["share", null, side => side.share, percent],
  ["bytes", "size", side => side.bytes_per_second, value => `${bytes(value)}/s`],
  ["busy", "server_time", side => side.server_time_per_second, percent],
  ["p50", "p50", side => side.latency_us?.p50, micros],
  ["p99", "p99", side => side.latency_us?.p99, micros],
  ["misses", "miss_rate", side => side.miss_rate, percent],
  ["errors", "error_rate", side => side.error_rate || null, percent],
];

// A column sorts by the size of its change, and marks the changes that are more than noise.
const columns = measures.map(([heading, change, value, format]) => [
  heading,
  row => (value(row.before) ?? value(row.after)) == null ? null : Math.abs((value(row.after) ?? 0) - (value(row.before) ?? 0)),
  (_, row) => html("span", { class: row.changes[change] ? "changed" : "soft" },
    [row.before, row.after].map(side => known(value(side), shown => format(shown, side))).join(" → "),
    { rose: " ▲", fell: " ▼" }[row.changes[change]]),
]);

function latencies(row) {
  const spreads = [row.before.latency_us, row.after.latency_us];
  if (!spreads.every(Boolean)) return html("p", { class: "soft" }, "Only one side has latencies, or neither.");
  const key = (colour, label) => html("span", null, html("span", { style: `color: var(--${colour})` }, "■ "), label);
  return html("div", { style: "max-width: 560px" }, histogram(spreads), html("div", { class: "legend" }, key("soft", "before"), key("accent", "after")));
}

const section = (title, rows) => table(title, rows, [["name", row => row.name], ...columns], latencies);
show(
  html("h1", null, `resptap diff: ${diff.verdict.headline}`),
  pair(card("Verdict", facts(data.overview)), card("Latency", latencies(diff.totals))),
  leading(diff.findings.new).map(finding => findingCard(finding, `new ${finding.severity}`)),
  leading(diff.findings.remaining).map(finding => findingCard(finding, "still there")),
  leading(diff.findings.resolved).map(finding => findingCard(finding, "resolved", "good")),
  section("Totals", [diff.totals]),
  ["Keys", "Patterns", "Commands", "Clients", "Nodes", "Slots"].map(title => section(title, diff[title.toLowerCase()])),
);
