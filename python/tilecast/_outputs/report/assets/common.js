"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// Plotly reads labels as markup, and the user's text must stay text.
const plain = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const fixed = (number, digits) =>
  number.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const percent = (share) => `${Math.round(share * 100)}%`;

function draw(id, traces, layout, config = {}) {
  byId(id).style.height = `${layout.height}px`;
  const font = { family: "system-ui, sans-serif", size: 13, color: "#1c2330" };
  return Plotly.react(id, traces, { font, ...layout }, { displayModeBar: false, responsive: true, ...config });
}

// Rows from the top down, named without letting Plotly read the names as numbers or dates.
const rowAxis = (names, every = 1) => ({
  tickvals: names.map((_, row) => row).filter((row) => row % every === 0),
  ticktext: names.filter((_, row) => row % every === 0),
  range: [names.length - 0.5, -0.5],
  fixedrange: true,
  showgrid: false,
  zeroline: false,
  automargin: true,
  ticks: "outside",
  tickcolor: "#fff",
});
