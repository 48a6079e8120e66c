// The theme, before the first paint. Without a choice, the system's holds.
"use strict";
{
  const root = document.documentElement;
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
  addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    localStorage.theme = root.dataset.theme =
      (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  });
}
