const { report } = data;
const missRate = row => (row.hits + row.misses ? row.misses / (row.hits + row.misses) : null);
const load = [
  ["share", row => row.share, percent],
  ["count", row => row.count, (value, row) => count(value) + (row.error_bound || row.count_error ? "+" : "")],
  ["rate", row => row.rate, rate],
];
const serverTime = ["~server time", row => row.server_time_share, percent];
const figures = [
  ...load,
  ["misses", missRate, percent],
  ["errors", row => row.errors || null, count],
  serverTime,
  ["in", row => row.request_bytes, bytes],
  ["out", row => row.reply_bytes, bytes],
  ["waited", row => row.time_us, micros],
  ["p50", row => row.latency_us?.p50, micros],
  ["p99", row => row.latency_us?.p99, micros],
];
const channelFigures = [
  ["publishes", row => row.publishes, count],
  ["bytes", row => row.published_bytes, bytes],
  ["deliveries", row => row.deliveries, count],
  ["delivered", row => row.delivered_bytes, bytes],
  ["subscribes", row => row.subscribes, count],
];

const linked = (id, name) => name != null && (rowLink(id, name) || name);
const detail = row => pair(
  facts([
    ["Commands", row.commands?.map(it => `${it.name} ${count(it.count)}${it.in_vain ? ` (${count(it.in_vain)} in vain)` : ""}`).join(", ")],
    ["Role", row.role !== "other" && row.role],
    ["Reads, writes", `${count(row.reads)}, ${count(row.writes)}`],
    ["Hits, misses", row.hits + row.misses > 0 && `${count(row.hits)}, ${count(row.misses)}`],
    ["Server time", row.server_time_us != null && `about ${micros(row.server_time_us)}, ${micros(row.server_time_per_call_us)} each`],
    ["Largest reply", known(row.largest_reply_bytes, bytes)],
    ["Slowest", known(row.latency_us?.max, micros)],
    ["Unpaired", row.unpaired > 0 && count(row.unpaired)],
    ["Count may be higher by", row.error_bound && count(row.error_bound.count)],
    ["Pattern", row.key != null && linked("patterns", row.pattern)],
    ["Written without a TTL", row.no_ttl_share != null && percent(row.no_ttl_share)],
    ["Top key", linked("keys", row.top_key)],
    ["Slot", row.slot?.toString()],
    ["Databases", row.databases?.join(", ")],
    ["Servers", row.servers?.join(", ")],
    ["Clients", row.clients?.map(client => `${client.host} (${percent(client.count / row.count)})`).join(", ")],
    ["Libraries", row.libraries && [...row.libraries, ...row.library_versions].join(" ")],
  ]),
  row.latency_us && histogram([row.latency_us]));

const rowsOf = (title, field, rows, columns, options) => table(title, rows, columns, { whole: data.row_counts[field], ...options });
const quoted = text => `'${text.replaceAll("'", "'\\''")}'`;
const applications = report.clients.flatMap(({ host, applications }) => (applications?.length > 1 ? applications.map(it => ({ host, ...it })) : []))
  .sort((a, b) => b.count - a.count);
const application = ["name", row => row.name ?? "(no name seen)"];
const applicationFigures = [...load, serverTime, ["bytes", row => row.bytes, bytes]];
const spenders = report.server_time?.costliest ?? [];
const scriptName = script => [shortHash(script), report.scripts.find(row => row.script === script)?.pattern].filter(Boolean).join(" on ");
const tables = [
  table("Server time", spenders.filter(row => row.kind !== "pattern" || !spenders.some(it => it.kind === "key" && it.name === row.name)), [
    ["name", row => (row.kind === "script" ? scriptName(row.name) : row.name)],
    ["kind", row => row.kind],
    [`share ±${Math.round(100 * report.server_time?.share_error)}`, row => row.server_time_share, percent],
    ["count", row => row.count, count],
    ["~total", row => row.server_time_us, micros],
    ["~each", row => row.server_time_per_call_us, micros],
  ]),
  rowsOf("Keys", "keys", [...report.keys, ...report.more_keys], [["key", row => row.key], ...figures],
    { detail, elsewhere: text => `${data.origin} --key ${quoted(/[*?]/.test(text) ? text : `*${text}*`)}` }),
  rowsOf("Patterns", "patterns", report.patterns, [
    ["pattern", row => row.pattern],
    ["keys", row => row.distinct_keys, (keys, row) => (row.distinct_keys_error ? "~" : "") + count(keys)],
    ...figures,
    ["top key", row => row.top_key_share, percent],
  ], { detail }),
  rowsOf("Commands", "commands", report.commands, [["command", row => row.name], ...figures], { detail }),
  rowsOf("Scripts", "scripts", report.scripts, [["script or function", row => row.script], ["on", row => row.pattern], ...figures], { detail }),
  report.channel_patterns.some(row => row.channel.includes("*")) && rowsOf("Channel patterns", "channel_patterns", report.channel_patterns, [["pattern", row => row.channel], ...channelFigures]),
  rowsOf("Channels", "channels", report.channels, [["channel", row => row.channel], ...channelFigures]),
  rowsOf("Clients", "clients", report.clients, [["host", row => row.host], ["name", row => data.announced[report.clients.indexOf(row)]], ...figures], { detail }),
  rowsOf("Applications", "applications", report.applications, [application, ["hosts", row => row.hosts ?? Infinity, hosts => (hosts < Infinity ? count(hosts) : "many")], ...applicationFigures]),
  table("Applications by host", applications, [application, ["host", row => row.host], ...applicationFigures]),
  rowsOf("Servers", "servers", report.servers, [["server", row => row.address], ["~busy", row => row.busy_share, percent], ...figures], { detail }),
  report.slots.length > 0 && data.slot_map.length > 0 && slotMap(report),
  pair(
    rowsOf("Slots", "slots", report.slots.filter(row => row.slot != null), [["slot", row => row.slot, String], ...load, serverTime, ["server", row => row.server]]),
    rowsOf("Tags", "tags", report.tags, [["hash tag", row => row.tag], ...load, ["slot", row => row.slot, String]])),
  table("Would fail in a cluster", report.cluster?.would_fail ?? [], [["command", row => row.command], ["count", row => row.count, count], ["across slots", row => row.cross_slot, count], ["clients", row => row.clients.join(", ")]]),
  rowsOf("Errors", "errors", report.errors, [["code", row => row.code], ["count", row => row.count, count], ["commands", row => Object.keys(row.commands).join(", ")]]),
  table("Slowest", report.slowest, [
    ["request", row => `${row.command} ${row.key ?? ""}`],
    ["latency", row => row.latency_us, micros],
    ["out", row => row.reply_bytes, bytes],
    ["at", row => row.time, clock],
    ["client", row => row.client],
  ]),
];

function verdict(finding, index) {
  const links = data.finding_rows[report.findings.indexOf(finding)].map(([id, name]) => rowLink(id, name)).filter(Boolean);
  const lasted = finding.episodes.reduce((sum, { start, end }) => sum + (Date.parse(end) - Date.parse(start)) / 1000, 0);
  const narrower = [
    lasted < 0.98 * report.capture.duration_s && `these ${micros(1e6 * lasted)}`,
    finding.server != null && report.servers.length > 1 && finding.server,
  ].filter(Boolean);
  const scope = narrower.length > 0 && finding.evidence.includes("%") && `Those above are of ${narrower.join(" on ")}. The tables' are of the whole capture.`;
  return findingCard(finding, { isOpen: index === 0, more: [["Shares", scope], ["Rows", links.length > 0 && html("span", { class: "legend" }, links)]] });
}

const sizes = [["Request size", "request_bytes", bytes], ["Reply size", "reply_bytes", bytes], ["Elements in a reply", "elements", count], ["TTL set", "ttl_ms", millis => micros(1000 * millis)]];
const latency = report.totals.latency_us;
const allClear = data.all_clear && html("section", { class: `finding ${data.all_clear.startsWith("No findings:") ? "good" : "notice"}` }, data.all_clear);
const health = card("Health", facts(data.overview));
show(data.name ?? "resptap report", report.capture.start ? day(report.capture.start) : "no packets",
  pair(html("div", null, allClear, leading(report.findings).map(verdict), !report.findings.length && health), points.length > 0 && timeline(report)),
  report.findings.length > 0 && health,
  data.flows.length > 0 && flowPicture(report),
  pair(latency && card("Latency", histogram([latency])), points.some(point => point.latency_us) && heatMap()),
  pair(sizes.map(([title, field, format]) => report.sizes?.[field] && card(title, histogram([report.sizes[field]], format)))),
  tables);
