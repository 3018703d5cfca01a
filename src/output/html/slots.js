function slotMap(report) {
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
  const legend = nodes.map((node, index) => swatch(colour(index), `${node.node} ${node.share == null ? "not captured" : percent(node.share)}`));
  return card(nodes.length ? "Slots by node" : "Slot map", canvas, html("div", { class: "legend" }, legend), caption);
}
