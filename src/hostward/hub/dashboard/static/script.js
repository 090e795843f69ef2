// Keeps a page live, copies commands, and pans and zooms the topology. Every page also works without this script.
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
  const own = shown.nodeName === "DETAILS" && "open";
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

const SMALLEST_READABLE = 0.9;
let scale = 1;
let drag;

function setScale(wanted) {
  scale = wanted;
  root.style.setProperty("--zoom", scale);
}

/** Open the picture at a size that can be read, with the chosen host in view. What does not fit is scrolled to. */
function openPicture() {
  const canvas = byId("canvas");
  if (!canvas) return;
  setScale(Math.min(Math.max(canvas.clientWidth / byId("picture").viewBox.baseVal.width, SMALLEST_READABLE), 1));
  const chosen = canvas.querySelector(".lost[data-kind=Host]") ?? canvas.querySelector(".lost[data-kind=Node]");
  if (!chosen) return;
  const [box, frame] = [chosen.getBoundingClientRect(), canvas.getBoundingClientRect()];
  canvas.scrollBy(Math.max(box.right + 32 - frame.right, 0), Math.max(box.bottom + 32 - frame.bottom, 0));
}

/** Zoom about a point of the window, or else the middle. A factor of 0 fits the whole picture. */
function zoom(factor, point) {
  const canvas = byId("canvas");
  const { width, height } = byId("picture").viewBox.baseVal;
  const fitting = Math.min(canvas.clientWidth / width, parseFloat(getComputedStyle(canvas).maxHeight) / height, 1);
  const frame = canvas.getBoundingClientRect();
  const [x, y] = point ? [point.clientX - frame.x, point.clientY - frame.y] : [frame.width / 2, frame.height / 2];
  const wanted = Math.min(Math.max(scale * factor, fitting), 3);
  const [left, top] = [canvas.scrollLeft + x, canvas.scrollTop + y].map((each) => (each * wanted) / scale);
  setScale(wanted);
  canvas.scrollTo(left - x, top - y);
}

document.addEventListener(
  "wheel",
  (event) => {
    if (!event.ctrlKey || !event.target.closest?.("#canvas")) return; // a pinch on a touchpad comes as Ctrl too
    event.preventDefault();
    zoom(Math.exp(-Math.sign(event.deltaY) * 0.12), event);
  },
  { passive: false },
);

document.addEventListener("pointerdown", (event) => {
  const inside = event.pointerType === "mouse" && event.button === 0 && event.target.closest("#picture");
  drag = inside ? { x: event.clientX, y: event.clientY, left: byId("canvas").scrollLeft, top: byId("canvas").scrollTop } : null;
});

document.addEventListener("pointermove", (event) => {
  if (!drag || !event.buttons) return;
  const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
  drag.moved ||= Math.hypot(right, down) > 4;
  if (drag.moved) byId("canvas")?.scrollTo(drag.left - right, drag.top - down);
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
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8, 0: 0 }[event.key];
  const search = event.key === "/" && document.querySelector("input[type=search]");
  if (search) {
    search.focus();
  } else if (event.target.closest("#canvas") && factor !== undefined) {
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
  openPicture();
  // After a refused form, a reload asks for the page that was wanted, and does not send the form again.
  if (byId("sign-in")) history.replaceState(null, "", document.querySelector("[name=then]").value);
  document.addEventListener("visibilitychange", listen);
  listen();
});
