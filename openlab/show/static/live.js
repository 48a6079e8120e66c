// Keeps the view current: when the server says that something changed, fetch the same address
// again and patch the page to match.
"use strict";
const withToken = (path) => `${path}?token=${new URLSearchParams(location.search).get("token")}`;

{
  let events, isStale, isFetching, shown;

  // An element with `data-keep` holds the person's typing. It is left alone while its id lasts.
  function patch(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
      return;
    }
    if (old.hasAttribute("data-keep")) {
      old.dispatchEvent(new CustomEvent("fresh", { detail: fresh }));
      return;
    }
    if (old.isEqualNode(fresh)) return;
    const isAtEnd = old.hasAttribute("data-follow") && distanceToEnd(old) < 40;
    for (const { name } of [...old.attributes]) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
    if (isAtEnd) old.scrollTop = old.scrollHeight;
  }

  // Nothing that stays is moved, since a move would take the focus from it.
  function patchChildren(old, fresh) {
    const wanted = new Set([...fresh.children].map((child) => child.id));
    for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
    const byId = new Map([...old.children].filter((c) => c.id).map((c) => [c.id, c]));
    let next = old.firstChild;
    for (const child of [...fresh.childNodes]) {
      const isAlike = next && !next.id && !child.id && next.nodeName === child.nodeName;
      const match = isAlike ? next : byId.get(child.id);
      if (!match) {
        old.insertBefore(child, next);
        continue;
      }
      while (next !== match && next && !next.id) {
        next = next.nextSibling;
        (next ? next.previousSibling : old.lastChild).remove();
      }
      if (next === match) next = next.nextSibling;
      else old.insertBefore(match, next);
      patch(match, child);
    }
    while (next) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
  }

  const distanceToEnd = (box) => box.scrollHeight - box.scrollTop - box.clientHeight;

  function show(html) {
    const page = new DOMParser().parseFromString((shown = html), "text/html");
    if (!page.getElementById("live")) return;
    patch(document.getElementById("live"), page.getElementById("live"));
    document.title = page.title;
  }

  async function refresh() {
    isStale = true;
    if (isFetching) return;
    isFetching = true;
    try {
      while (isStale) {
        isStale = false;
        const started = performance.now();
        const html = await (await fetch(location.href)).text();
        // An editor may have passed over what it was last given, so it gets it again.
        if (html !== shown || document.getElementById("editor")) show(html);
        // However busy the tree is, this takes at most half of a core.
        await new Promise((rested) => setTimeout(rested, performance.now() - started));
      }
    } catch (error) {
      if (!(error instanceof TypeError)) throw error; // The server is gone, and `onerror` says so.
    } finally {
      isFetching = false;
    }
  }

  // A hidden tab lets go: a browser allows a host only six connections.
  function listen() {
    events?.close();
    if (document.hidden) return;
    const offline = document.getElementById("offline");
    events = new EventSource(withToken("/events"));
    events.onmessage = refresh;
    events.onopen = () => (offline.hidden = true);
    events.onerror = () => (offline.hidden = false);
  }

  addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input, textarea, select, dialog");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !/^\d$/.test(event.key)) return;
    document.querySelector(`nav [data-key="${event.key}"]`)?.click();
  });
  addEventListener("beforeunload", () => (events ? (events.onerror = null) : null));
  document.addEventListener("visibilitychange", listen);
  for (const box of document.querySelectorAll("[data-follow]")) box.scrollTop = box.scrollHeight;
  listen();
}
