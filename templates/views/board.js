// Keeps the page live and sends its forms. Without this file, every page and form still works.

const POLL_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 15000;
const SETTLE_MILLISECONDS = 700;
const FIELDS = "textarea, input:not([type=hidden])";
const READERS_OWN = new Set(["open", "style", "aria-busy"]);

const main = document.querySelector("main");
const reply = document.querySelector("#reply");
const connection = document.querySelector("#connection");
const address = new URL(location.href);
address.searchParams.delete("reply");
let tag = "";
let latestRequest = 0;
let heardAt = new Date();

const hasDraft = (element) => [...element.querySelectorAll(FIELDS)].some((field) => field.value);
const top = (element) => element.getBoundingClientRect().top;

function say(region, text) {
  if (region.textContent !== text) region.textContent = text;
}

function tell(text, done) {
  reply.className = `message ${done ? "good" : "bad"}`;
  reply.firstElementChild.textContent = text;
}

// Changes `old` into `fresh`, and touches only what differs.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // A form that is in use keeps what it knew, so that sending it again is seen as a repeat.
  if (old.matches("form") && ((hasDraft(old) && !old.isRefused) || old.hasAttribute("aria-busy"))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READERS_OWN.has(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const kindOf = (node) => `${node.nodeName} ${node.id ?? ""} ${node.nodeName === "DETAILS" && !node.id ? node.firstElementChild.textContent : ""}`;
  const spare = new Map();
  for (const node of old.childNodes) spare.set(kindOf(node), [...(spare.get(kindOf(node)) ?? []), node]);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(kindOf(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  const kept = new Set();
  for (const node of [...spare.values()].flat()) {
    if (node.querySelectorAll && hasDraft(node)) kept.add(keepDrafts(node));
    else node.remove();
  }
  // A node that is moved loses the focus, so the others move around the one that has it.
  let next = old.firstChild;
  for (const node of wanted) {
    while (kept.has(next)) next = next.nextSibling;
    if (node === next || (node.parentNode === old && node.contains(document.activeElement))) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

// For a part that the server no longer shows. It goes when its text is cleared.
function keepDrafts(part) {
  for (const card of part.querySelectorAll(".card")) if (!hasDraft(card)) card.remove();
  for (const form of part.matches("form") ? [part] : part.querySelectorAll("form")) {
    if (!hasDraft(form) || form.querySelector(".gone-note")) continue;
    const note = Object.assign(document.createElement("p"), { className: "gone-note", role: "status" });
    form.append(note);
    note.textContent = "This is no longer open here. Your text stays until you clear it.";
  }
  return part;
}

function inSight(selector) {
  const places = new Map();
  for (const element of main.querySelectorAll(selector)) {
    const box = element.getBoundingClientRect();
    if (box.height && box.bottom > 0 && box.top < innerHeight) places.set(element, box.top);
  }
  return places;
}

// What is being typed in stays where it is, and otherwise most of what is in sight. A row that leaves is not followed.
function keepPlace(places, focused) {
  const moves = [...places].filter(([element]) => element.isConnected).map(([element, was]) => top(element) - was);
  const isTyping = focused.matches(FIELDS) && focused.isConnected && places.has(focused);
  if (isTyping) scrollBy(0, top(focused) - places.get(focused));
  else if (moves.length) scrollBy(0, moves.sort((a, b) => a - b)[moves.length >> 1]);
}

// A button that has just slid under the finger must not take a tap that was meant for another.
function settle(places) {
  for (const [button, now] of inSight("button")) {
    if (Math.abs(now - places.get(button)) < 4) continue;
    button.style.pointerEvents = "none";
    clearTimeout(button.settling);
    button.settling = setTimeout(() => button.style.removeProperty("pointer-events"), SETTLE_MILLISECONDS);
  }
}

function show(page) {
  const headlines = () => [...main.querySelectorAll("[data-news]")].map((each) => each.textContent);
  const [focused, before, scrolled] = [document.activeElement, headlines(), scrollY];
  const places = inSight("h1, h2, h3, p, li, pre, summary, button, textarea, input");
  document.title = page.title;
  morphChildren(main, page.querySelector("main"));
  if (scrolled || focused.matches(FIELDS)) keepPlace(places, focused);
  settle(places);
  if (!focused.isConnected) main.focus({ preventScroll: true });
  const news = headlines().filter((each) => !before.includes(each));
  if (news.length) say(document.querySelector("#news"), news.join(". "));
}

async function update() {
  const request = ++latestRequest;
  let response, text;
  try {
    const headers = tag ? { "If-None-Match": tag } : {};
    response = await fetch(address, { headers, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    text = await response.text();
  } catch {
    response = null;
  }
  if (request !== latestRequest) return;
  if (!response || ![200, 304, 404].includes(response.status)) {
    const since = heardAt.toLocaleTimeString();
    say(connection, `The board does not answer, so this page is as it was at ${since}. Check your tunnel, or run perpetuum board --web again and open its new address.`);
    return;
  }
  heardAt = new Date();
  say(connection, "");
  if (response.status === 304) return;
  tag = response.headers.get("ETag");
  show(new DOMParser().parseFromString(text, "text/html"));
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  form.setAttribute("aria-busy", "true");
  form.isRefused = false;
  try {
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "application/json" } });
    const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
    const { done, text } = isOurs ? await response.json() : { done: false, text: await response.text() };
    tell(text, done);
    if (done) for (const field of form.querySelectorAll(FIELDS)) if (field.value === body.get(field.name)) field.value = "";
    form.isRefused = !done;
  } catch {
    tell("No reply came, so this may or may not have been done. It is safe to send it again.", false);
  }
  form.removeAttribute("aria-busy");
  tag = "";
  await update();
}

document.addEventListener("submit", (event) => {
  if (event.target.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!event.target.hasAttribute("aria-busy")) send(event.target, event.submitter);
});
document.addEventListener("input", (event) => {
  if (!event.target.value) tag = "";
});
reply.lastElementChild.addEventListener("click", (event) => {
  event.preventDefault();
  tell("", true);
  main.focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", () => document.hidden || update());

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? 10 * POLL_MILLISECONDS : POLL_MILLISECONDS));
  await update();
}
