// The editor of a README or a paper. A save names the version that it replaces.
"use strict";
if (document.getElementById("editor")) {
  const form = document.getElementById("editor");
  const [area, prose, status, conflict] = ["textarea", ".prose", "[role=status]", ".conflict"].map(
    (selector) => form.querySelector(selector),
  );
  const { path } = form.dataset;
  const known = new Set(); // Versions that this page has had. A slow refresh may still bring one.
  let version, saved, rendered, isRendering, isSaving;

  function take(from) {
    known.add((version = from.dataset.version));
    area.value = JSON.parse(from.querySelector("textarea").dataset.text);
    saved = area.value;
  }

  async function render() {
    if (isRendering) return;
    isRendering = true;
    while (rendered !== area.value) {
      rendered = area.value;
      const answer = await post("preview", { path, text: rendered });
      if (answer.ok) prose.innerHTML = answer.data.html; // The server escaped it.
    }
    isRendering = false;
  }

  function showState() {
    status.textContent = area.value === saved ? "Saved" : "Not saved";
    render();
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSaving) return;
    isSaving = true;
    const text = area.value;
    const { ok, data, error } = await post("save", { path, text, version });
    isSaving = false;
    conflict.hidden = error?.code !== "changed-meanwhile";
    if (ok) [version, saved] = [data.version, text];
    else if (conflict.hidden) complain(error);
    else {
      // Now that the person has that version before them, the next save may replace it.
      [version, saved] = [error.version, null];
      conflict.querySelector("pre").textContent = error.text;
    }
    known.add(version);
    showState();
  });

  form.addEventListener("fresh", ({ detail }) => {
    if (isSaving || area.value !== saved) return;
    if (!known.has(detail.dataset.version)) take(detail);
    if (detail.dataset.version !== version) return;
    const fresh = detail.querySelector(".prose"); // A new result or build changes it too.
    if (!prose.isEqualNode(fresh)) prose.replaceChildren(...fresh.childNodes);
    rendered = area.value;
  });

  area.addEventListener("input", showState);
  addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  addEventListener("beforeunload", (event) => area.value !== saved && event.preventDefault());
  take(form);
  rendered = area.value;
}
