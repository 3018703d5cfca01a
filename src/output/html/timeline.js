const { points, step_s: step } = data.report.timeline;
const timeAt = part => Date.parse(points[0].time) + part * 1000 * step * points.length;
const partAt = time => Math.min(1, Math.max(0, (Date.parse(time) - timeAt(0)) / (timeAt(1) - timeAt(0))));
const timeAxis = () => [html("span"), spread("across", [0, 0.5, 1].map(part => clock(timeAt(part))))];

function timeline({ findings, totals }) {
  const mark = episode => {
    const [start, end] = [episode.start, episode.end].map(partAt);
    return html("hr", { style: `margin-left: ${100 * start}%; width: ${100 * (end - start)}%` });
  };
  const lane = finding => {
    const [start, end] = [finding.start, finding.end].map(partAt);
    const indent = start < 0.5 ? `padding-left: ${100 * start}%` : `padding-right: ${100 * (1 - end)}%; text-align: right`;
    return [html("span"), html("div", { class: `lane ${finding.severity}` },
      html("div", { style: indent }, `${finding.kind} ${finding.subject}`),
      html("div", { class: "episodes" }, finding.episodes.map(mark)))];
  };
  const chart = (label, figure, format, colour, most) => {
    const values = points.map(figure);
    most ??= largest(values);
    const height = value => Math.max(1.5, (100 * value) / most);
    const bar = (value, x) => value > 0 && svg("rect", { x, width: 0.85, y: 100 - height(value), height: height(value), fill: `var(--${colour})` },
      svg("title", null, `${clock(points[x].time)}: ${format(value)}`));
    return largest(values) > 0 && [spread("down", [format(most), html("b", null, label)]), stretched(points.length, 100, values.map(bar))];
  };
  // The rate of a sliver at either end is noise.
  const perSecond = field => point => (point.watched_s >= step / 2 ? point[field] / point.watched_s : null);
  const peak = step === 1 || totals.peak_rate == null ? "" : step < 1
    ? ` So a burst can stand above the ${rate(totals.peak_rate)} of the busiest whole second.`
    : ` So the ${rate(totals.peak_rate)} of the busiest second can stand above them all.`;
  return card("Timeline (UTC)",
    picture("rate, p99, errors and busy share over time", html("div", { class: "plot" },
      leading(findings).slice(0, 4).map(lane),
      chart("rate", perSecond("commands"), rate, "accent"),
      chart("p99", point => point.latency_us?.p99, micros, "second"),
      chart("errors", perSecond("errors"), rate, "critical"),
      chart("~busy", point => point.busy_share, percent, "soft", 1),
      timeAxis())),
    html("p", { class: "soft" }, `Each bar is ${micros(1e6 * step)}.${peak}`));
}

function heatMap() {
  const bins = bounds(points.map(point => point.latency_us).filter(Boolean));
  const most = largest(points.flatMap(point => point.latency_us?.histogram.map(([, times]) => times) ?? []));
  const cells = points.map((point, x) => (point.latency_us?.histogram ?? []).map(([bound, times]) =>
    svg("rect", { x, width: 1, y: bins.length - 1 - bins.indexOf(bound), height: 1, fill: "var(--accent)", "shape-rendering": "crispEdges", opacity: 0.2 + (0.8 * Math.log(times)) / Math.log(most + 1) },
      svg("title", null, `${clock(point.time)}, below ${micros(bound)}: ${count(times)}`))));
  const labels = bins.map((bound, bin) => (bin % 2 === 0 ? micros(bound) : "")).reverse();
  return card("Latency heat map", picture("latency heat map", html("div", { class: "plot heat" }, spread("down", labels), stretched(points.length, bins.length, cells), timeAxis())));
}
