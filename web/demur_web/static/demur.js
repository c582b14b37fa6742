// Pages work without scripts, but for charts and for refreshing what is under way.

if (document.querySelector("[data-chart]")) {
  import("./charts.js").then((charts) => charts.drawAll());
}

// A button with data-copy copies the text of the element with that id, where the browser allows it.
for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

// An element with an id and data-refresh is replaced by its newer self. Once the server's page has
// no such element, the work has ended, and the whole page reloads; with data-refresh="quietly", as
// on a row of a list, only the element changes.
async function refresh() {
  const stale = document.querySelectorAll("[data-refresh]");
  if (!stale.length) return;
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const element of stale) {
      const fresh = page.getElementById(element.id);
      const quietly = element.dataset.refresh === "quietly";
      if (!quietly && !fresh?.hasAttribute("data-refresh")) return location.reload();
      if (!fresh) element.remove();
      else if (!element.querySelector(":focus-visible, :active, :checked")) element.replaceWith(fresh);
    }
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 1000);
