// The charts of a replay.
{
  const bar = (name, column, color, offset, base) => ({
    type: "bar", orientation: "h", name, base, offset, width: 0.4, marker: { color },
    y: data.types.map((_, row) => row),
    x: data.types.map((row) => row[column]),
    customdata: data.types.map((row) => row[column]),
    hovertemplate: "%{customdata:,.1f} µs",
  });
  draw("types", [
    bar("Measured", 1, "#2b56b8", -0.4, 0),
    bar("Measured, not simulated", 2, "#b4bbc8", -0.4, data.types.map((row) => row[1])),
    bar("Simulated", 3, "#e08a00", 0, 0),
  ], {
    barmode: "overlay", height: 130 + 30 * data.types.length, margin: { t: 20 },
    xaxis: { title: { text: "Total time (µs)" } },
    yaxis: rowAxis(data.types.map((row) => plain(row[0]))),
  });

  if (data.calls.length) {
    const traces = new Map();
    // Plotly has ten colours, so each further ten types get another symbol.
    const symbols = ["circle", "diamond", "square", "triangle-up", "cross", "x"];
    let least = Infinity, most = 0;
    for (const [name, measured, simulated] of data.calls) {
      if (!traces.has(name)) {
        traces.set(name, {
          name: plain(name), mode: "markers", x: [], y: [],
          marker: { size: 8, symbol: symbols[Math.floor(traces.size / 10) % symbols.length] },
          hovertemplate: "Simulated %{x:,.1f} µs, measured %{y:,.1f} µs",
        });
      }
      traces.get(name).x.push(simulated);
      traces.get(name).y.push(measured);
      least = Math.min(least, measured, simulated);
      most = Math.max(most, measured, simulated);
    }
    const equal = {
      mode: "lines", x: [least, most], y: [least, most], showlegend: false, hoverinfo: "skip",
      line: { color: "#566074", width: 1 },
    };
    const logAxis = (text) => ({ type: "log", tickformat: ",~g", title: { text } });
    draw("calls", [...traces.values(), equal], {
      height: 520, margin: { t: 20 }, showlegend: true,
      xaxis: logAxis("Simulated (µs)"),
      yaxis: logAxis("Measured (µs)"),
    });
  }
  document.body.dataset.ready = "true";
}
