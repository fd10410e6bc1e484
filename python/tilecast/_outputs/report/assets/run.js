const ALL_CORES = -1;
const STATES = [
  ["busy", "working", "#24478f"],
  ["contention", "slowed by shared L2 or HBM", "#7a4fa3"],
  ["data", "waits for data", "#f6c667"],
  ["space", "waits for buffer space", "#f59e8b"],
  ["flag", "waits for a flag", "#9fd6b0"],
  ["issue", "waits for issue", "#a9c7f0"],
  ["no work", "no work left", "#e8eaee"],
];
const BUFFER_COLOURS = { L1: "#4269d0", L0A: "#2aa5a0", L0B: "#d99a00", L0C: "#e8603c", UB: "#3ca951" };

// The picker's value is ALL_CORES, one core, or a cube core and its vector cores.
const chosenCores = () => byId("core").value.split(",").map(Number);
const showsAll = () => chosenCores()[0] === ALL_CORES;
const onCores = (items, cores) =>
  cores[0] === ALL_CORES ? items : cores.flatMap((core) => items.filter((item) => item.core === core));
const coreLabel = (core) => plain(data.cores[core]);
const pipeLabel = (index) => `<b>${PIPES[index].name}</b> ${PIPES[index].role}`;
const working = (lane) => lane.us.busy + lane.us.contention;

// The core on which the limiting pipe works longest.
const limiting = data.pipes.filter((lane) => lane.pipe === data.bottleneck);
const busiestCore = (limiting.length ? limiting : data.pipes).reduce((a, b) => (working(b) > working(a) ? b : a)).core;
const busiestGroup = data.groups.find((group) => group.includes(busiestCore)) ?? [busiestCore];

// Names a pipe, with its core where a group is shown.
const rowLabel = (core, pipe) => (chosenCores().length > 1 ? `${coreLabel(core)} ` : "") + pipeLabel(pipe);
const labelWidth = () => (chosenCores().length > 1 ? 240 : 190);

function fillCorePicker() {
  const cores = [...new Set(data.pipes.map((lane) => lane.core))].sort((a, b) => a - b);
  byId("core").add(new Option(`all ${cores.length} cores`, ALL_CORES));
  for (const group of data.groups) {
    byId("core").add(new Option(group.map((core) => data.cores[core]).join(" + "), group.join()));
  }
  for (const core of cores) {
    byId("core").add(new Option(data.cores[core] + (core === busiestCore ? " (the busiest core)" : ""), core));
  }
  byId("core").value = busiestGroup.join();
  byId("picker").hidden = cores.length === 1;
}

function drawPipes() {
  const rows = chosenCores().flatMap((core) => {
    const lanes = onCores(data.pipes, [core]);
    const kinds = [...new Set(lanes.map((lane) => pipeIndex(lane.pipe)))].sort((a, b) => a - b);
    return kinds.map((kind) => ({ label: rowLabel(core, kind), alike: lanes.filter((lane) => pipeIndex(lane.pipe) === kind) }));
  });
  const meanUs = ({ alike }, state) => alike.reduce((sum, lane) => sum + lane.us[state], 0) / alike.length;
  const traces = STATES.map(([state, name, color]) => {
    const us = rows.map((row) => meanUs(row, state));
    const shares = us.map((each) => each / data.elapsedUs);
    return {
      type: "bar",
      orientation: "h",
      name,
      x: shares,
      customdata: us,
      text: shares.map((share) => (share >= 0.04 ? percent(share) : "")),
      textposition: "inside",
      insidetextanchor: "middle",
      textangle: 0,
      marker: { color },
      hovertemplate: `${name}: %{x:.1%}, %{customdata:,.2f} µs<extra></extra>`,
    };
  }).filter((trace) => trace.x.some((share) => share > 0.0005));
  const mean = showsAll() ? ", mean over the cores" : "";
  return draw("pipes", traces, {
    height: 90 + 32 * rows.length,
    margin: { l: labelWidth(), r: 20, t: 40, b: 50 },
    barmode: "stack",
    showlegend: true,
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { range: [0, 1], tickformat: ".0%", fixedrange: true, title: { text: `share of the run${mean}` } },
    yaxis: rowAxis(rows.map((row) => row.label)),
  });
}

function drawBuffers(range) {
  const cores = showsAll() ? busiestGroup : chosenCores();
  const traces = onCores(data.buffers, cores).map(({ core, name, capacity, stepUs, bytes }) => ({
    name: `${cores.length > 1 ? `${coreLabel(core)} ` : ""}${name} (${capacity / 1024} KiB)`,
    mode: "lines",
    line: { shape: "hv", width: 1.5, color: BUFFER_COLOURS[name], dash: cores.indexOf(core) > 1 ? "dot" : "solid" },
    x0: 0,
    dx: stepUs,
    y: bytes.map((used) => used / capacity),
    customdata: bytes.map((used) => used / 1024),
    hovertemplate: `${name}: %{customdata:,.1f} KiB, %{y:.0%}<extra></extra>`,
  }));
  const top = Math.max(1, ...traces.map((trace) => Math.max(...trace.y)));
  const where = byId("picker").hidden ? "" : ` on ${cores.map(coreLabel).join(", ")}`;
  return draw("buffers", traces, {
    height: 260,
    margin: { l: labelWidth(), r: 20, t: 30, b: 50 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "x",
    xaxis: { range: [...range], fixedrange: true, zeroline: false, title: { text: `time (µs)${where}` } },
    yaxis: { range: [0, top * 1.04], tickformat: ".0%", fixedrange: true },
  });
}

function drawRoofline() {
  if (!data.roofline) {
    byId("roofline").textContent = "This kernel has no place on it: it does no arithmetic, or no GM traffic.";
    return null;
  }
  const { unit, opsPerByte, teraOps, coreTeraOps, cores, coresUsed, hbmTeraBytes, l2TeraBytes } = data.roofline;
  const peak = coreTeraOps * cores;
  const usedPeak = coreTeraOps * coresUsed;
  const left = Math.min(opsPerByte, Math.min(peak, usedPeak) / l2TeraBytes) / 4;
  const right = Math.max(opsPerByte, peak / hbmTeraBytes) * 6;
  const line = (name, x, y, color, dash) => ({ name, x, y, mode: "lines", line: { color, dash }, hoverinfo: "name" });
  const slope = (name, rate, color) =>
    line(`${name} bandwidth, ${fixed(rate * 1000, 0)} GB/s`, [left, peak / rate], [left * rate, peak], color);
  const flat = (name, level, dash) =>
    line(`${name}, ${+level.toPrecision(3)} Top/s`, [level / l2TeraBytes, right], [level, level], "#e8603c", dash);
  const traces = [slope("HBM", hbmTeraBytes, "#4269d0"), slope("L2", l2TeraBytes, "#2aa5a0"), flat(`all ${cores} ${unit} cores`, peak)];
  if (coresUsed !== cores) traces.push(flat(`the ${coresUsed} in use`, usedPeak, "dot"));
  traces.push({
    x: [opsPerByte],
    y: [teraOps],
    mode: "markers+text",
    name: `this kernel, ${+teraOps.toPrecision(3)} Top/s: ${fixed((100 * teraOps) / peak, 1)}% of peak`,
    text: ["this kernel"],
    textposition: "top center",
    cliponaxis: false,
    marker: { size: 12, color: "#1c2330" },
    hovertemplate: "%{x:,.2f} operations a byte<extra></extra>",
  });
  const logAxis = (text, low, high) => ({
    type: "log",
    dtick: high / low > 2000 ? 1 : "D2",
    minorloglabels: "complete",
    range: [Math.log10(low), Math.log10(high)],
    fixedrange: true,
    title: { text },
  });
  return draw("roofline", traces, {
    height: 340,
    margin: { l: 80, r: 20, t: 10, b: 50 },
    xaxis: logAxis(`${unit} operations for each byte moved to or from GM`, left, right),
    yaxis: logAxis("10¹² operations a second (Top/s)", Math.min(teraOps, left * hbmTeraBytes) / 3, Math.max(peak, usedPeak) * 2),
  });
}

async function main() {
  fillCorePicker();
  const tracks = await unpackTracks();
  const whole = [0, data.timeline.endUs];
  let range = whole;
  const drawOverTime = () => {
    const shown = onCores(tracks, chosenCores());
    const names = shown.map(({ core, pipe }) =>
      showsAll() ? `${coreLabel(core)} ${PIPES[pipe].name}` : rowLabel(core, pipe),
    );
    return Promise.all([drawTimeline(shown, names, range), drawBuffers(range === whole ? [0, data.elapsedUs] : range)]);
  };
  await Promise.all([drawPipes(), drawOverTime(), drawRoofline()]);
  byId("core").onchange = () => Promise.all([drawPipes(), drawOverTime()]);
  byId("timeline").on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
    range = change["xaxis.autorange"] ? whole : [...byId("timeline").layout.xaxis.range];
    drawOverTime();
  });
  document.body.dataset.ready = "true";
}

main();
