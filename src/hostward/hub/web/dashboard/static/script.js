// Every page works without this. It keeps the page live, copies commands, and moves the topology.
"use strict";

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const policy = window.trustedTypes?.createPolicy("live", { createHTML: (text) => text });

root.dataset.theme = localStorage.getItem("theme") ?? "";

// Live updates

let stream, retry;

/** Make `shown` like `wanted` in place, so that focus, scrolling, typing and open tasks survive. */
function morph(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName || shown.id !== wanted.id) return shown.replaceWith(wanted);
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  const own = { DETAILS: "open", g: "transform" }[shown.nodeName];
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === own || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  morphChildren(shown, wanted);
}

function morphChildren(shown, wanted) {
  const parts = [...wanted.childNodes];
  const ids = new Set(parts.map((part) => part.id));
  for (const old of [...shown.children]) if (old.id && !ids.has(old.id)) old.remove();
  let at = shown.firstChild;
  for (const part of parts) {
    const twin = part.id && byId(part.id);
    if (twin && twin.parentNode === shown) {
      while (at && at !== twin) {
        const next = at.nextSibling;
        at.remove();
        at = next;
      }
    }
    if (!at || (at.id ?? "") !== (part.id ?? "")) {
      shown.insertBefore(part, at);
    } else {
      const next = at.nextSibling;
      morph(at, part);
      at = next;
    }
  }
  while (at) {
    const next = at.nextSibling;
    at.remove();
    at = next;
  }
}

function showLive(isLive) {
  const mark = byId("live");
  mark.hidden = false;
  mark.className = isLive ? "Healthy" : "NeedsYou";
  mark.textContent = isLive ? "Live" : "Not live: trying again";
  root.classList.toggle("stale", !isLive);
}

/** A browser opens few connections to one host, so only a page in view keeps one. */
function listen() {
  clearTimeout(retry);
  stream?.close();
  if (document.hidden || !("live" in byId("main").dataset)) return;
  stream = new EventSource(location.pathname + location.search);
  stream.onmessage = ({ data }) => {
    const holder = document.createElement("template");
    holder.innerHTML = policy ? policy.createHTML(data) : data;
    morphChildren(byId("main"), holder.content);
    showLive(true);
  };
  stream.onerror = async () => {
    stream.close();
    showLive(false);
    retry = setTimeout(listen, 3000);
    const answer = await fetch(location.href).catch(() => null);
    if (answer?.status === 401) location.reload();
  };
}

let typing;

document.addEventListener("input", ({ target }) => {
  if (!target.form || !("filters" in target.form.dataset)) return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const query = new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value));
    history.replaceState(null, "", `${location.pathname}?${query}`);
    listen();
  }, 250);
});

// The topology

const view = { x: 0, y: 0, scale: 1 };
let drag;

function move(x, y, scale) {
  Object.assign(view, { x, y, scale });
  byId("view").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
}

function pointAt(clientX, clientY) {
  return new DOMPoint(clientX, clientY).matrixTransform(byId("picture").getScreenCTM().inverse());
}

/** A factor of 0 fits the whole picture. */
function zoom(factor, point) {
  if (!factor) return move(0, 0, 1);
  const frame = byId("picture").getBoundingClientRect();
  const { x, y } = point ?? pointAt(frame.x + frame.width / 2, frame.y + frame.height / 2);
  const by = Math.min(Math.max(view.scale * factor, 0.5), 100) / view.scale;
  move(x - (x - view.x) * by, y - (y - view.y) * by, view.scale * by);
}

document.addEventListener(
  "wheel",
  (event) => {
    if (!event.target.closest?.("#picture")) return;
    event.preventDefault();
    zoom(Math.exp(-Math.sign(event.deltaY) * 0.12), pointAt(event.clientX, event.clientY));
  },
  { passive: false },
);

document.addEventListener("pointerdown", (event) => {
  const inside = event.button === 0 && event.target.closest("#picture");
  drag = inside ? { from: pointAt(event.clientX, event.clientY), ...view, at: [event.clientX, event.clientY] } : null;
});

document.addEventListener("pointermove", (event) => {
  if (!drag || !event.buttons) return;
  drag.moved ||= Math.hypot(event.clientX - drag.at[0], event.clientY - drag.at[1]) > 4;
  const to = pointAt(event.clientX, event.clientY);
  if (drag.moved) move(drag.x + to.x - drag.from.x, drag.y + to.y - drag.from.y, view.scale);
});

document.addEventListener("dragstart", (event) => drag && event.preventDefault());

// Buttons and keys

document.addEventListener("click", async (event) => {
  if (drag?.moved) event.preventDefault();
  drag = null;
  const button = event.target.closest("button");
  if (button?.dataset.zoom) {
    zoom(Number(button.dataset.zoom));
  } else if (button?.id === "theme") {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  } else if (button && "copy" in button.dataset) {
    const code = button.previousElementSibling;
    const said = await navigator.clipboard.writeText(code.textContent).then(
      () => "Copied",
      () => (getSelection().selectAllChildren(code), "Selected"),
    );
    button.textContent = said;
    byId("said")?.replaceChildren(said);
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const pan = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8, 0: 0 }[event.key];
  const search = event.key === "/" && document.querySelector("input[type=search]");
  if (search) {
    search.focus();
  } else if (event.target.closest("#picture") && pan) {
    const step = pointAt(60, 0).x - pointAt(0, 0).x;
    move(view.x + pan[0] * step, view.y + pan[1] * step, view.scale);
  } else if (event.target.closest("#picture") && factor !== undefined) {
    zoom(factor);
  } else {
    return;
  }
  event.preventDefault();
});

// Signing in

function useLink() {
  if (!byId("enter") || !location.hash) return;
  byId("code").value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  byId("enter").submit();
}

addEventListener("hashchange", useLink);

document.addEventListener("DOMContentLoaded", () => {
  useLink();
  // After a refused form, a reload asks for the page that was wanted, and does not send the form again.
  if (byId("sign-in")) history.replaceState(null, "", document.querySelector("[name=then]").value);
  document.addEventListener("visibilitychange", listen);
  listen();
});
