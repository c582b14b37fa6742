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

for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => print());
}

// Back may fetch a page again. Its forms then keep the time at which they were first shown, so that
// the server knows one that it has already carried out. history.replaceState cannot hold that time:
// it would turn the reload of a page that answers a form into a plain GET.
const visit = window.navigation?.currentEntry?.key ?? location.href;
const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const stamps = document.querySelectorAll("[name=shown_at]");
const firstShown = sessionStorage.getItem(`shown ${visit}`);
if (firstShown && cameBack) {
  for (const stamp of stamps) stamp.value = firstShown;
} else if (stamps.length) {
  sessionStorage.setItem(`shown ${visit}`, stamps[0].value);
}

// The server keeps no copy of such an answer to a form, so Back must fetch the empty form.
if (document.querySelector("[data-not-kept]")) history.replaceState(null, "", location.href);

// Back also puts what was typed over the newly fetched values, and so may hide a change to them.
// A form that was typed into therefore keeps the values that its sender saw.
for (const seen of document.querySelectorAll("[name=seen]")) {
  const key = `seen ${visit} ${seen.form.getAttribute("action")}`;
  if (cameBack) seen.value = sessionStorage.getItem(key) ?? seen.value;
  else sessionStorage.removeItem(key);
  seen.form.addEventListener("input", () => sessionStorage.setItem(key, seen.value));
}

// Ticks that are still to be sent outlast a change of page, order or search, within this tab.
function keepTicks(form) {
  const boxes = [...form.elements].filter((box) => box.type === "checkbox");
  const key = `ticks ${location.pathname}`;
  const ticks = new Set(JSON.parse(sessionStorage.getItem(key)));
  const tickOf = (box) => `${box.name}=${box.value}`;
  const keep = () => {
    sessionStorage.setItem(key, JSON.stringify([...ticks]));
    const shown = boxes.map(tickOf);
    const elsewhere = [...ticks].filter((tick) => !shown.includes(tick));
    note.replaceChildren(...elsewhere.map((tick) => {
      const [name, value] = tick.split("=");
      return Object.assign(document.createElement("input"), { type: "hidden", name, value });
    }));
    if (!elsewhere.length) return;
    const clear = Object.assign(document.createElement("button"), { type: "button", textContent: "Untick" });
    clear.addEventListener("click", () => {
      elsewhere.forEach((tick) => ticks.delete(tick));
      keep();
    });
    note.append(` with ${elsewhere.length} ticked on other pages `, clear);
  };
  const note = form.appendChild(document.createElement("small"));
  for (const box of boxes) {
    if (box.disabled) ticks.delete(tickOf(box));
    else box.checked ||= ticks.has(tickOf(box));
    box.addEventListener("change", () => {
      ticks[box.checked ? "add" : "delete"](tickOf(box));
      keep();
    });
  }
  keep();
  form.addEventListener("submit", () => sessionStorage.removeItem(key));
}
document.querySelectorAll("form#compare, form#picker").forEach(keepTicks);

let typing = false;
document.addEventListener("input", (event) => (typing ||= event.target.form?.method === "post"));

// Reloading would empty a form that is being filled in, so then the reader decides.
function reloadInsteadOf(element) {
  if (!typing) return location.reload();
  const notice = Object.assign(document.createElement("p"), { className: "notice", role: "status" });
  notice.textContent = "This has ended. Save what you are typing, or reload the page, to see the result.";
  element.replaceWith(notice);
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
      if (!quietly && !fresh?.hasAttribute("data-refresh")) return reloadInsteadOf(element);
      if (!fresh) element.remove();
      else if (!element.querySelector(":focus-visible, :active, :checked")) element.replaceWith(fresh);
    }
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 1000);
