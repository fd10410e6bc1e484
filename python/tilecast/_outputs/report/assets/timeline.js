// The page holds every instruction, but Plotly gets only what the window can show: bars when
// there are few enough, and otherwise how busy each pipe is in each slice of time.

const MOST_BARS = 2500;
const SLICES = 450;
const WAITS = {
  data: "data",
  space: "buffer space",
  flag: "a flag or barrier",
  issue: "the scalar unit to issue it",
};

// In the order in which data flows.
const PIPES = [
  { id: "PIPE-MTE2", name: "MTE2", role: "loads from GM", colour: "#4269d0" },
  { id: "PIPE-MTE1", name: "MTE1", role: "L1 to L0", colour: "#2aa5a0" },
  { id: "PIPE-M", name: "Cube", role: "matrix maths", colour: "#e8603c" },
  { id: "PIPE-FIX", name: "FixPipe", role: "empties L0C", colour: "#a463f2" },
  { id: "PIPE-V", name: "Vector", role: "vector maths", colour: "#3ca951" },
  { id: "PIPE-MTE3", name: "MTE3", role: "stores to GM", colour: "#d99a00" },
  { id: "PIPE-S", name: "Scalar", role: "issues instructions", colour: "#6b7280" },
];

function pipeIndex(id) {
  if (!PIPES.some((pipe) => pipe.id === id)) {
    PIPES.push({ id, name: id.replace("PIPE-", ""), role: "vector registers", colour: "#9c6b4e" });
  }
  return PIPES.findIndex((pipe) => pipe.id === id);
}

async function unpackTracks() {
  const text = atob(data.timeline.packed);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 0;
  const next = () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes[at++];
      number += (byte & 127) * scale;
      if (byte < 128) return number;
    }
  };
  const tracks = data.timeline.tracks.map(({ core, pipe, count }) => {
    const starts = new Float64Array(count);
    const ends = new Float64Array(count);
    const labels = new Uint32Array(count);
    for (let i = 0, cycles = 0; i < count; i++) {
      starts[i] = (cycles += next()) / data.freqMhz;
      ends[i] = (cycles += next()) / data.freqMhz;
      labels[i] = next();
    }
    return { core, pipe: pipeIndex(pipe), starts, ends, labels };
  });
  return tracks.sort((a, b) => a.core - b.core || a.pipe - b.pipe);
}

function firstAbove(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}

function instructionBars(tracks, spans) {
  const bars = { x: [], base: [], y: [], hovertext: [] };
  const colours = [];
  tracks.forEach((track, row) => {
    for (let i = spans[row][0]; i < spans[row][1]; i++) {
      const [name, line, cause] = data.timeline.labels[track.labels[i]];
      const us = track.ends[i] - track.starts[i];
      const idle = track.starts[i] - (i ? track.ends[i - 1] : 0);
      const wait = WAITS[cause] ? `<br>waited ${fixed(idle, 3)} µs for ${WAITS[cause]}` : "";
      bars.base.push(track.starts[i]);
      bars.x.push(us);
      bars.y.push(row);
      bars.hovertext.push(`<b>${plain(name)}</b> at ${plain(line)}<br>${fixed(us, 3)} µs${wait}`);
      colours.push(PIPES[track.pipe].colour);
    }
  });
  // Outlines tell neighbours apart, but would hide bars that are thinner than they are.
  const isSparse = spans.every(([first, last]) => last - first <= 150);
  const marker = { color: colours, line: { color: "#fff", width: isSparse ? 0.5 : 0 } };
  return { type: "bar", orientation: "h", width: 0.75, hoverinfo: "text", marker, ...bars };
}

function busySlices(tracks, spans, [from, to]) {
  const step = (to - from) / SLICES;
  const shares = tracks.map((track, row) => {
    const busy = new Array(SLICES).fill(0);
    for (let i = spans[row][0]; i < spans[row][1]; i++) {
      const start = Math.max((track.starts[i] - from) / step, 0);
      const end = Math.min((track.ends[i] - from) / step, SLICES);
      for (let slice = Math.floor(start); slice < end; slice++) {
        busy[slice] += Math.min(end, slice + 1) - Math.max(start, slice);
      }
    }
    return busy;
  });
  // One colour scale holds a ramp from white for each pipe; the gaps keep the ramps apart.
  const stop = (pipe, share) => (pipe + 0.05 + 0.9 * share) / PIPES.length;
  const ramps = PIPES.flatMap(({ colour }, pipe) => [[stop(pipe, 0), "#fff"], [stop(pipe, 1), colour]]);
  return {
    type: "heatmap",
    x0: from + step / 2,
    dx: step,
    z: shares.map((busy, row) => busy.map((share) => stop(tracks[row].pipe, share))),
    zmin: 0,
    zmax: 1,
    colorscale: [[0, "#fff"], ...ramps, [1, "#fff"]],
    showscale: false,
    ygap: tracks.length > 12 ? 1 : 8,
    customdata: shares,
    hovertemplate: "%{customdata:.0%} busy around %{x:,.2f} µs<extra></extra>",
  };
}

function drawTimeline(tracks, names, range) {
  const spans = tracks.map(({ starts, ends }) => [firstAbove(ends, range[0]), firstAbove(starts, range[1])]);
  const count = spans.reduce((sum, [first, last]) => sum + last - first, 0);
  const hasBars = count <= MOST_BARS;
  const { endUs } = data.timeline;
  byId("timeline-note").textContent =
    `${fixed(count, 0)} instructions in view` +
    (hasBars ? "." : ": too many to draw singly, so stronger colour means busier.") +
    (endUs < data.elapsedUs ? ` The run is too long to hold whole; this is its first ${fixed(endUs, 0)} µs.` : "");
  const isCrowded = tracks.length > 12;
  return draw(
    "timeline",
    [hasBars ? instructionBars(tracks, spans) : busySlices(tracks, spans, range)],
    {
      height: 55 + tracks.length * (isCrowded ? 13 : 34),
      margin: { l: labelWidth(), r: 20, t: 5, b: 50 },
      barmode: "overlay",
      hovermode: "closest",
      xaxis: { range: [...range], title: { text: "time (µs)" }, zeroline: false },
      yaxis: { ...rowAxis(names), tickfont: { size: isCrowded ? 10 : 13 } },
    },
    { doubleClick: "autosize" },
  );
}
