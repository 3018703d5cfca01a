// Each layer divides the one above it: clients, their commands, those commands' patterns, and the patterns' keys.
const shortHash = script => (/^[0-9a-f]{40}$/.test(script) ? script.slice(0, 10) : script);
const hasFleets = data.report.applications.length > 0;
const LAYERS = [
  ["client", flow => (flow.application == null ? flow.host : hasFleets || flow.host === "(other)" ? flow.application : `${flow.application} on ${flow.host}`)],
  ["command", flow => (flow.script == null ? flow.command : `${flow.command} ${shortHash(flow.script)}`)],
  ["pattern", flow => flow.pattern ?? "(no key)"],
];
// Parts below this share of the picture are drawn as one.
const SLIVER = 0.05;

function flowPicture(report) {
  const keysOf = Map.groupBy([...report.keys, ...report.more_keys], key => key.pattern);
  const measures = [
    report.server_time && { name: "Server time", flow: it => it.server_ns / 1000, key: it => it.server_time_us ?? 0, format: it => `~${micros(it)}` },
    { name: "Bytes", flow: it => it.bytes, key: it => it.request_bytes + it.reply_bytes, format: bytes },
    { name: "Uses", flow: it => it.uses, key: it => it.count, format: count },
  ].filter(Boolean);
  const everything = { label: "All", flows: data.flows, layer: 0 };
  let [measure, trail] = [measures[0], [everything]];
  const weigh = flows => sum(flows.map(measure.flow));

  // A key's part is estimated from its shares of these hosts and of these commands.
  const keyParts = flows => {
    const only = report.patterns.find(row => row.pattern === flows[0].pattern && row.distinct_keys === 1)?.top_key;
    if (only != null) return [{ label: only, weight: weigh(flows) }];
    const part = (key, rows, isIn) => sum((rows ?? []).filter(isIn).map(row => row.count)) / key.count;
    const parts = (keysOf.get(flows[0].pattern) ?? []).map(key => ({
      label: key.key,
      weight: measure.key(key) * part(key, key.clients, row => flows.some(flow => [row.host, "(other)"].includes(flow.host)))
        * part(key, key.commands, row => flows.some(flow => `${row.name} `.startsWith(`${flow.command} `))),
    }));
    const excess = Math.max(1, sum(parts.map(it => it.weight)) / weigh(flows));
    return parts.map(it => ({ ...it, weight: it.weight / excess }));
  };
  // The largest parts of a node, and the rest as one.
  const divide = ({ flows, layer }, least, isTop) => {
    const all = layer === LAYERS.length ? keyParts(flows)
      : [...Map.groupBy(flows, LAYERS[layer][1])].map(([label, flows]) => ({ label, flows, layer: layer + 1, weight: weigh(flows) }));
    all.sort((a, b) => b.weight - a.weight);
    const isEven = isTop && all[0]?.weight < least;
    const hasOneSliver = all.filter(part => part.weight < least).length === 1;
    const large = all.filter((part, index) => part.weight > 0 && (part.weight >= least || hasOneSliver || (isEven && index < 12)));
    const rest = all.slice(large.length);
    if (layer === LAYERS.length) return [...large, { label: large.length ? "other keys" : "many keys", weight: weigh(flows) - sum(large.map(it => it.weight)), isRest: true }].filter(it => flows[0].pattern != null && it.weight >= least / 3);
    const others = rest.flatMap(part => part.flows);
    return [...large, { label: `${count(rest.length)} ${large.length ? "more" : `${LAYERS[layer][0]}s`}`, flows: others, layer, weight: weigh(others), isRest: true }].filter(it => it.weight > 0);
  };
  const blocks = (node, total, isTop) => html("div", { class: "blocks" }, divide(node, SLIVER * total, isTop).map(part => {
    const figures = `${percent(part.weight / weigh(data.flows))}, ${measure.format(Math.round(part.weight))}`;
    const onclick = part.flows ? () => go([...trail, part]) : openers.get("keys")?.(part.label) || null;
    const button = html("button", { class: part.isRest ? "rest" : `layer${node.layer}`, title: `${part.label}: ${figures}`, onclick, disabled: onclick ? null : "" },
      html("span", { class: "name" }, html("bdi", { dir: "ltr" }, part.label)), html("span", null, figures));
    // The layers under "more" are those of all its parts together.
    const below = part.flows && { ...part, layer: node.layer + 1 };
    const isDivided = below && !(part.isRest && below.layer === LAYERS.length);
    return html("div", { style: `width: ${(100 * part.weight) / weigh(node.flows)}%` }, button, isDivided && blocks(below, total));
  }));

  const [crumbs, area] = [html("nav", { "aria-label": "The part that is shown" }), html("div", { class: "flows" })];
  const draw = () => {
    crumbs.replaceChildren(...trail.map((node, index) => html("button", { class: "link name", onclick: () => go(trail.slice(0, index + 1)) }, node.label)));
    area.replaceChildren(blocks(trail.at(-1), weigh(trail.at(-1).flows), true));
    choices.forEach((button, index) => (button.ariaPressed = measures[index] === measure));
  };
  const go = next => { trail = next; draw(); crumbs.lastChild.focus(); };
  const choices = measures.map(it => html("button", { class: "choice", onclick: () => { measure = it; draw(); } }, it.name));
  draw();
  return html("section", { id: "flows" }, html("div", { class: "tools" }, html("h2", null, "Where it goes"), html("div", null, choices)), crumbs, area,
    html("div", { class: "legend soft" }, ["client", "command", "pattern", "key (estimated)"].map((name, layer) => swatch(`var(--layer${layer})`, name)), "Choose a block to look inside."));
}
