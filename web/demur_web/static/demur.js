// Pages work without scripts, but for charts and for refreshing what is under way.

if (document.querySelector("[data-chart]")) {
  import("./charts.js").then((charts) => charts.drawAll());
}

// An element with an id and data-refresh is replaced by its newer self. Once the server's page has
// no such element, the work has ended, and the whole page reloads.
async function refresh() {
  const stale = document.querySelectorAll("[data-refresh]");
  if (!stale.length) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const element of stale) {
      const fresh = page.getElementById(element.id);
      if (!fresh?.hasAttribute("data-refresh")) return location.reload();
      if (!element.querySelector(":focus-visible, :active, :checked")) element.replaceWith(fresh);
    }
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 1000);
