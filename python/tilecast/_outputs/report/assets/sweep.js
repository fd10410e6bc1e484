const FIRST_ROWS = 15;
const MORE_ROWS = 200;
const MOST_CELLS_LABELLED = 250;
const MOST_TICKS = 40;
const bestUs = data.valid[0]?.us;

function gapText(row) {
  if (row.rank === 1) return "best";
  return `${row.isTie ? "tie " : ""}+${fixed(100 * (row.us / bestUs - 1), 1)}%`;
}

function setUpRanking() {
  const rows = data.valid.map((row, index) => ({ ...row, rank: index + 1 }));
  const column = (title, key, text = String, style = "") => ({ title, key, style, text: (row) => text(key(row), row) });
  const columns = [
    column("#", (row) => row.rank),
    ...data.params.map(({ name, values }, i) => column(name, (row) => row.point[i], (place) => values[place], "param")),
    column("time (µs)", (row) => row.us, (us) => fixed(us, 2)),
    column("vs best", (row) => row.us, (_, row) => gapText(row)),
    column("bottleneck", (row) => row.bottleneck),
    ...data.pipes.map((name, i) => column(`${name} busy`, (row) => row.pipes[i], percent)),
    column("L2 hits", (row) => row.l2, percent),
    ...data.buffers.map((name, i) => column(`${name} KiB`, (row) => row.buffers[i], (bytes) => +(bytes / 1024).toFixed(1))),
  ];
  const header = byId("ranking").createTHead().insertRow();
  const body = byId("ranking").createTBody();
  let shown = FIRST_ROWS;

  const fill = () => {
    body.replaceChildren();
    for (const row of rows.slice(0, shown)) {
      const line = body.insertRow();
      line.title = row.verdict;
      line.className = row.rank === 1 ? "best" : row.isTie ? "tie" : "";
      for (const { text } of columns) line.insertCell().textContent = text(row);
    }
    byId("more").hidden = shown >= rows.length;
    byId("more").textContent = `Show more (${fixed(rows.length - shown, 0)} left)`;
  };
  for (const { title, key, style } of columns) {
    const cell = header.appendChild(document.createElement("th"));
    cell.textContent = title.replaceAll("_", "_\u200b"); // lets a long name wrap
    cell.className = style;
    cell.onclick = () => {
      const sign = cell.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of header.cells) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))) || a.rank - b.rank);
      fill();
    };
  }
  byId("more").onclick = () => {
    shown += MORE_ROWS;
    fill();
  };
  header.cells[0].click();
}

function drawHeatMap() {
  const [across, down] = ["across", "down"].map((id) => Number(byId(id).value));
  const columns = data.params[across].values;
  const lines = across === down ? [""] : data.params[down].values;
  const cells = lines.map(() => columns.map(() => ({ best: null, limits: data.limits.map(() => 0) })));
  const cellOf = (point) => cells[across === down ? 0 : point[down]][point[across]];
  for (const row of data.valid) cellOf(row.point).best ??= row; // the fastest come first
  for (const [limit, point] of data.others) cellOf(point).limits[limit]++;

  const each = (read) => cells.map((line) => line.map(read));
  const reason = ({ limits }) =>
    limits.some(Boolean) ? plain(data.limits[limits.indexOf(Math.max(...limits))].name) : "not tried";
  const settings = (row) => data.params.map(({ name, values }, i) => plain(`${name} = ${values[row.point[i]]}`));
  const isLabelled = columns.length <= 16 && columns.length * lines.length <= MOST_CELLS_LABELLED;
  const common = { type: "heatmap", xgap: 2, ygap: 2, hoverongaps: false, hoverinfo: "text", texttemplate: isLabelled ? "%{text}" : "" };
  // A logarithmic scale, so that a few very slow cells leave the close ones distinct.
  const z = each((cell) => (cell.best ? Math.log(cell.best.us / bestUs) : null));
  const zmax = z.flat().reduce((most, value) => Math.max(most, value), 0.01);
  const times = {
    ...common,
    z,
    zmin: 0,
    zmax,
    colorscale: [[0, "#1b3f8f"], [0.35, "#5fa8d3"], [1, "#fdf3c4"]],
    colorbar: { tickvals: [0, zmax], ticktext: ["best", `${fixed(Math.exp(zmax), 2)}× as slow`], thickness: 14 },
    text: each((cell) => (cell.best ? (cell.best === data.valid[0] ? "★ " : "") + fixed(cell.best.us, 2) : "")),
    hovertext: each((cell) => (cell.best ? [`<b>${fixed(cell.best.us, 2)} µs</b>`, ...settings(cell.best)].join("<br>") : "")),
  };
  const gaps = {
    ...common,
    z: each((cell) => (cell.best ? null : 0)),
    colorscale: [[0, "#eceef2"], [1, "#eceef2"]],
    showscale: false,
    textfont: { color: "#566074", size: 11 },
    text: each((cell) => (cell.best ? "" : reason(cell))),
    hovertext: each(reason),
  };
  const valueAxis = (values) => rowAxis(values.map(plain), Math.ceil(values.length / MOST_TICKS));
  const title = (index) => ({ text: plain(data.params[index].name) });
  return draw("heat", [times, gaps], {
    height: 90 + Math.min(lines.length * 40, 700),
    margin: { l: 80, r: 20, t: 10, b: 50 },
    xaxis: { ...valueAxis(columns), range: [-0.5, columns.length - 0.5], title: title(across) },
    yaxis: { ...valueAxis(lines), title: across === down ? {} : title(down) },
  });
}

function setUpHeatMap() {
  const varied = data.params.map((param, index) => ({ ...param, index })).filter(({ values }) => values.length > 1);
  ["across", "down"].forEach((id, axis) => {
    for (const { name, index } of varied) byId(id).add(new Option(name, index));
    byId(id).selectedIndex = Math.min(axis, varied.length - 1);
    byId(id).onchange = drawHeatMap;
  });
  return drawHeatMap();
}

function drawRejected() {
  const counts = data.limits.map(({ count }) => count);
  const bars = { type: "bar", orientation: "h", x: counts, text: counts.map((count) => fixed(count, 0)) };
  return draw("rejected", [{ ...bars, textposition: "outside", hoverinfo: "none", marker: { color: "#8892a6" } }], {
    height: 20 + 32 * counts.length,
    margin: { l: 80, r: 20, t: 5, b: 15 },
    xaxis: { visible: false, fixedrange: true, range: [0, counts[0] * 1.1] },
    yaxis: rowAxis(data.limits.map(({ name }) => plain(name))),
  });
}

async function main() {
  if (byId("ranking")) setUpRanking();
  await Promise.all([byId("heat") && setUpHeatMap(), byId("rejected") && drawRejected()]);
  document.body.dataset.ready = "true";
}

main();
