const { report } = data;
const { points, step_s: step } = report.timeline;
const [left, plotWidth] = [62, 1080];
const timeOf = point => Date.parse(point.time);
const xOf = time => left + (plotWidth * (time - timeOf(points[0]))) / (1000 * step * points.length);
const column = plotWidth / points.length;

const timeAxis = y => [0, 0.25, 0.5, 0.75, 1].map(part =>
  svg("text", { x: left + part * plotWidth, y, "text-anchor": part === 0 ? "start" : part === 1 ? "end" : "middle" }, clock(timeOf(points[0]) + part * 1000 * step * points.length)));

function timeline() {
  const lanes = report.findings.slice(0, 6);
  const isBusyKnown = points.some(point => point.busy_share != null);
  const height = isBusyKnown ? 310 : 200;
  const top = 18 * lanes.length + 10;
  const marks = lanes.map((finding, lane) => {
    const x = Math.max(left, xOf(Date.parse(finding.start)));
    const width = Math.max(3, Math.min(left + plotWidth, xOf(Date.parse(finding.end))) - x);
    const isLate = x > left + plotWidth * 0.7;
    return svg("g", { class: finding.severity },
      svg("rect", { x, width, y: 18 * lane + 13, height: 3, fill: "var(--tone)" }),
      svg("rect", { x, width, y: top, height, fill: "var(--tone)", opacity: 0.06 }),
      svg("text", { x: isLate ? x + width : x, y: 18 * lane + 10, "text-anchor": isLate ? "end" : "start" }, `${finding.kind} ${finding.subject.slice(0, 50)}`));
  });
  const chart = (label, values, format, y, fill, most = largest(values)) => {
    const bar = (value, index) => value > 0 && svg("rect", { x: left + index * column, width: column * 0.85, y: y + 90 - (90 * value) / most, height: (90 * value) / most, fill },
      svg("title", null, `${clock(points[index].time)}: ${format(value)}`));
    const text = (words, at) => svg("text", { x: left - 8, y: y + at, "text-anchor": "end" }, words);
    return [text(most ? format(most) : "–", 10), text(label, 88), svg("rect", { x: left, y: y + 90, width: plotWidth, height: 1, fill: "var(--line)" }), values.map(bar)];
  };
  return svg("svg", { viewBox: `0 0 1150 ${top + height + 22}`, role: "img", "aria-label": "rate, p99 and busy share over time" }, marks,
    chart("rate", points.map(point => (point.watched_s >= step / 2 ? point.commands / point.watched_s : null)), rate, top, "var(--accent)"),
    chart("p99", points.map(point => point.latency_us?.p99), micros, top + 110, "var(--second)"),
    isBusyKnown && chart("~busy", points.map(point => point.busy_share), percent, top + 220, "var(--soft)", 1),
    timeAxis(top + height + 17));
}

function heatMap() {
  const bins = bounds(points.map(point => point.latency_us).filter(Boolean));
  const most = largest(points.flatMap(point => point.latency_us?.histogram.map(([, times]) => times) ?? []));
  const yOf = bound => 12 * (bins.length - 1 - bins.indexOf(bound));
  const cells = points.map((point, index) => (point.latency_us?.histogram ?? []).map(([bound, times]) =>
    svg("rect", { x: left + index * column, width: column, y: yOf(bound), height: 12, fill: "var(--accent)", "shape-rendering": "crispEdges", opacity: 0.2 + (0.8 * Math.log(times)) / Math.log(most + 1) },
      svg("title", null, `${clock(point.time)}, below ${micros(bound)}: ${count(times)}`))));
  const labels = bins.map((bound, bin) => bin % 2 === 0 && svg("text", { x: left - 8, y: yOf(bound) + 10, "text-anchor": "end" }, micros(bound)));
  return svg("svg", { viewBox: `0 0 1150 ${12 * bins.length + 20}`, role: "img", "aria-label": "latency heat map" }, cells, labels, timeAxis(12 * bins.length + 16));
}

function slotMap() {
  const nodes = report.cluster?.nodes ?? [];
  const colour = (node, alpha = 1) => `hsl(${(215 + 137.5 * node) % 360} 70% 52% / ${alpha})`;
  const most = largest(data.slot_map.map(([, uses]) => uses));
  const caption = html("p", { class: "soft" }, "256 slots a row; stronger is busier, and the busiest are ringed. Point at one for its count.");
  const onmousemove = ({ offsetX, offsetY, target }) => {
    const slot = Math.floor((256 * offsetX) / target.clientWidth) + 256 * Math.floor((64 * offsetY) / target.clientHeight);
    const [node, uses] = data.slot_map[slot] ?? [];
    if (uses != null) caption.textContent = `Slot ${slot}: ${count(uses)} uses${nodes[node] ? ` on ${nodes[node].node}` : ""}`;
  };
  const canvas = html("canvas", { width: 1024, height: 256, role: "img", "aria-label": "the 16,384 slots", onmousemove });
  const pen = canvas.getContext("2d");
  data.slot_map.forEach(([node, uses], slot) => {
    pen.fillStyle = colour(node, uses ? 0.35 + (0.65 * Math.log(uses)) / Math.log(most + 1) : 0.1);
    pen.fillRect(4 * (slot % 256), 4 * (slot >> 8), 4, 4);
  });
  pen.strokeStyle = getComputedStyle(document.body).color;
  pen.lineWidth = 2;
  for (const { slot } of report.slots.filter(row => row.share >= 0.05)) pen.strokeRect(4 * (slot % 256) - 4, 4 * (slot >> 8) - 4, 12, 12);
  const legend = nodes.map((node, index) => html("span", null, html("span", { style: `color: ${colour(index)}` }, "■ "), `${node.node} ${node.share == null ? "not captured" : percent(node.share)}`));
  return card(nodes.length ? "Slots by node" : "Slot map", canvas, html("div", { class: "legend" }, legend), caption);
}

const missRate = row => (row.hits + row.misses ? row.misses / (row.hits + row.misses) : null);
const load = [
  ["share", row => row.share, percent],
  ["count", row => row.count, (value, row) => count(value) + (row.error_bound || row.count_error ? "+" : "")],
  ["rate", row => row.rate, rate],
];
const figures = [
  ...load,
  ["~server time", row => row.server_time_share, percent],
  ["in", row => row.request_bytes, bytes],
  ["out", row => row.reply_bytes, bytes],
  ["waited", row => row.time_us, micros],
  ["p50", row => row.latency_us?.p50, micros],
  ["p99", row => row.latency_us?.p99, micros],
  ["misses", missRate, percent],
  ["errors", row => row.errors || null, count],
];

const detail = row => pair(
  facts([
    ["Reads, writes", `${count(row.reads)}, ${count(row.writes)}`],
    ["Hits, misses", row.hits + row.misses > 0 && `${count(row.hits)}, ${count(row.misses)}`],
    ["Server time", row.server_time_us != null && `about ${micros(row.server_time_us)}, ${micros(row.server_time_per_call_us)} each`],
    ["Largest reply", known(row.largest_reply_bytes, bytes)],
    ["Slowest", known(row.latency_us?.max, micros)],
    ["Unpaired", row.unpaired > 0 && count(row.unpaired)],
    ["Count may be higher by", row.error_bound && count(row.error_bound.count)],
    ["Pattern", row.key != null && row.pattern],
    ["Role", row.role !== "other" && row.role],
    ["Commands", row.commands?.map(it => `${it.name} ${count(it.count)}${it.in_vain ? ` (${count(it.in_vain)} in vain)` : ""}`).join(", ")],
    ["Written without a TTL", row.no_ttl_share != null && percent(row.no_ttl_share)],
    ["Top key", row.top_key],
    ["Slot", row.slot?.toString()],
    ["Databases", row.databases?.join(", ")],
    ["Servers", row.servers?.join(", ")],
    ["Clients", row.clients?.map(client => `${client.host} (${percent(client.count / row.count)})`).join(", ")],
  ]),
  row.latency_us && histogram([row.latency_us]));

const sizes = [["Request size", "request_bytes", bytes], ["Reply size", "reply_bytes", bytes], ["Elements in a reply", "elements", count], ["TTL set", "ttl_ms", millis => micros(1000 * millis)]];
const latency = report.totals.latency_us;
show(
  html("h1", null, "resptap report"),
  data.all_clear && html("section", { class: `finding ${report.quality.blind_spots.length ? "notice" : "good"}` }, data.all_clear),
  leading(report.findings).map(finding => findingCard(finding)),
  pair(card("Overview", facts(data.overview)), latency && card("Latency", histogram([latency]))),
  points.length > 0 && card("Timeline (UTC)", timeline()),
  points.some(point => point.latency_us) && card("Latency heat map", heatMap()),
  pair(sizes.map(([title, field, format]) => report.sizes?.[field] && card(title, histogram([report.sizes[field]], format)))),
  table("Server time", report.server_time?.costliest ?? [], [
    ["name", row => row.name],
    ["kind", row => row.kind],
    [`share ±${Math.round(100 * report.server_time?.share_error)}`, row => row.server_time_share, percent],
    ["count", row => row.count, count],
    ["~total", row => row.server_time_us, micros],
    ["~each", row => row.server_time_per_call_us, micros],
  ]),
  table("Keys", [...report.keys, ...report.more_keys], [["key", row => row.key], ...figures], detail),
  table("Patterns", report.patterns, [
    ["pattern", row => row.pattern],
    ["keys", row => row.distinct_keys, (keys, row) => (row.distinct_keys_error ? "~" : "") + count(keys)],
    ["top key", row => row.top_key_share, percent],
    ...figures,
  ], detail),
  table("Commands", report.commands, [["command", row => row.name], ...figures], detail),
  table("Scripts", report.scripts, [["script or function", row => row.script], ...figures], detail),
  table("Channels", report.channels, [["channel", row => row.channel], ["publishes", row => row.publishes, count], ["bytes", row => row.published_bytes, bytes], ["deliveries", row => row.deliveries, count], ["delivered", row => row.delivered_bytes, bytes], ["subscribes", row => row.subscribes, count]]),
  table("Clients", report.clients, [["host", row => row.host], ["name and library", row => [...row.names, ...row.libraries, ...row.library_versions].join(" ") || null], ...figures], detail),
  table("Servers", report.servers, [["server", row => row.address], ["~busy", row => row.busy_share, percent], ...figures], detail),
  report.slots.length > 0 && data.slot_map.length > 0 && slotMap(),
  pair(
    table("Slots", report.slots.filter(row => row.slot != null), [["slot", row => row.slot, String], ...load, ["~server time", row => row.server_time_share, percent], ["server", row => row.server]]),
    table("Tags", report.tags, [["hash tag", row => row.tag], ...load, ["slot", row => row.slot, String]])),
  table("Would fail across slots", Object.entries(report.cluster?.cross_slot_commands ?? {}), [["command", row => row[0]], ["count", row => row[1], count]]),
  table("Errors", report.errors, [["code", row => row.code], ["count", row => row.count, count], ["commands", row => Object.keys(row.commands).join(", ")]]),
  table("Slowest", report.slowest, [
    ["request", row => `${row.command} ${row.key ?? ""}`],
    ["latency", row => row.latency_us, micros],
    ["out", row => row.reply_bytes, bytes],
    ["at", row => row.time, clock],
    ["client", row => row.client],
  ]),
);
