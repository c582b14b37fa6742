// Draws each [data-chart] from the Vega-Lite spec at its address, in the page's own colours.

export async function drawAll() {
  const draws = () => document.querySelectorAll("[data-chart]").forEach(draw);
  draws();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draws);
}

async function draw(element) {
  try {
    const [response] = await Promise.all([
      fetch(element.dataset.chart),
      import(document.body.dataset.vega),
    ]);
    if (!response.ok) throw new Error(response.statusText);
    const { config, ...spec } = await response.json();
    const { view } = await vegaEmbed(element, { width: "container", ...spec }, {
      config: theme(),
      renderer: "svg",
      actions: false,
      // The content security policy allows neither eval nor styles added by scripts.
      ast: true,
      defaultStyle: false,
      tooltip: { disableDefaultStyle: true },
    });
    view.addEventListener("click", (_, item) => {
      const control = document.getElementById(element.dataset.picks);
      if (!control || item?.datum?.pick === undefined) return;
      control.value = item.datum.pick ?? "";
      control.form.querySelector("button").focus({ preventScroll: true });
    });
    element.dataset.drawn = "";
  } catch (error) {
    element.textContent = `The chart could not be drawn (${error.message}). Reload to try again.`;
  }
}

function theme() {
  const style = getComputedStyle(document.documentElement);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const text = { labelColor: colour("muted"), titleColor: colour("text"), titleFontWeight: 500 };
  const sizes = { labelFontSize: 12, titleFontSize: 12 };
  const line = colour("line");
  return {
    background: null,
    font: style.fontFamily,
    autosize: { type: "fit-x", contains: "padding" },
    view: { stroke: null, continuousHeight: 260 },
    axis: { ...text, ...sizes, gridColor: line, domainColor: line, tickColor: line },
    legend: { ...text, ...sizes, orient: "bottom", columns: innerWidth < 600 ? 2 : 4 },
    header: { ...text, ...sizes },
    mark: { color: colour("series-1") },
    rule: { color: colour("muted") },
    text: { color: colour("text") },
    range: { category: [1, 2, 3, 4, 5, 6, 7].map((n) => colour(`series-${n}`)) },
  };
}
