// Marks stretch with the page. Labels are ordinary text beside them, so that they keep their size.
const stretched = (width, height, marks) => svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" }, marks);
const picture = (label, ...content) => html("div", { role: "img", "aria-label": label }, content);
const spread = (kind, labels) => html("div", { class: `labels ${kind}` }, labels.map(label => html("span", null, label)));
const swatch = (colour, label) => html("span", null, html("span", { style: `color: ${colour}` }, "■ "), label);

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
  const tallest = largest(shares.flat());
  const every = Math.ceil(bins.length / 5);
  const bar = (bound, share, side) => html("div", {
    class: side + 1 < spreads.length ? "bar earlier" : "bar",
    style: `height: ${share && Math.max(1.5, (100 * share) / tallest)}%`,
    title: `below ${format(bound)}: ${percent(share)}`,
  }, spreads.length === 1 && share >= (bins.length > 8 ? 0.05 : 1e-9) && html("span", null, percent(share)));
  const bin = (bound, index) => html("div", { class: "bin" }, shares.map((series, side) => bar(bound, series[index], side)),
    index % every === 0 && html("span", null, `< ${format(bound)}`));
  return picture("histogram", html("div", { class: "histogram" }, bins.map(bin)));
}
