// Dialogs, copy buttons, polling, and retries when the hub is busy.

const modal = document.getElementById("modal");
const body = document.getElementById("dialog");
const offline = document.getElementById("offline");
let changed = false; // Whether the page under the dialog is out of date.
let opener = null;
let leaving = false;

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-dialog], [data-close], [data-copy]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if ("copy" in target.dataset) {
    copy(target);
  } else if ("dialog" in target.dataset) {
    event.preventDefault();
    if (!modal?.open) opener = target;
    htmx.ajax("GET", target.href, { target: body });
  } else if (modal?.open) {
    event.preventDefault();
    modal.close();
  }
});

modal?.addEventListener("close", () => {
  if (changed) location.reload();
  htmx.swap(body, "", { swapStyle: "innerHTML" });
  (document.getElementById(opener?.id) ?? opener)?.focus(); // Polling may have replaced it.
});

document.addEventListener("htmx:afterSwap", (event) => {
  if (![body.id, "dialog-problem"].includes(event.target.id) || !body.firstElementChild) return;
  if (modal && !modal.open) modal.showModal();
  changed ||= Boolean(body.querySelector("[data-changed]"));
  // In a dialog with no fields, focus Cancel, so that Enter cannot confirm by accident.
  const order = ["[aria-invalid]", "[role=alert][tabindex]", "input:not([type=hidden]), select, textarea", "a, button"];
  order.map((selector) => body.querySelector(selector)).find(Boolean)?.focus();
});

// A form that shows a plan cannot be sent until the plan has arrived, nor if the plan says that it would fail.
function followPlan() {
  const plan = document.getElementById("plan");
  const submit = plan?.closest("form").querySelector("[type=submit]");
  if (submit) submit.disabled = Boolean(plan.querySelector("[aria-busy], .note.bad"));
}
document.addEventListener("htmx:afterSwap", followPlan);
document.addEventListener("htmx:afterSettle", followPlan);
followPlan();

// Such a plan is out of date from the first keystroke, though the next is asked for only after a pause.
document.addEventListener("input", ({ target }) => {
  const plan = target.form?.querySelector("#plan[data-follows-typing]");
  if (!plan) return;
  htmx.trigger(plan, "htmx:abort");
  htmx.swap(plan, '<p class="soft" aria-busy="true">Working out what it would do …</p>', { swapStyle: "innerHTML" });
});

document.addEventListener("htmx:configRequest", (event) => {
  if (modal?.open) event.detail.headers["Warmset-Dialog"] = "open";
  else if (!document.getElementById("dialog-problem")) event.detail.headers["Warmset-Dialog"] = "none";
  if (event.detail.formData.has("csrfmiddlewaretoken")) event.detail.formData.set("csrfmiddlewaretoken", csrfToken());
});

// Signing in again in another tab replaces the token, and a form that is already filled in must still work.
function csrfToken() {
  return document.cookie.match(/(?:^|; )warmset_csrf=(\w+)/)?.[1] ?? document.querySelector("[name=csrfmiddlewaretoken]").value;
}

// Stop polling while the next page loads. Another poll would redirect again, and the success message would be lost.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  if (leaving) event.preventDefault();
  leaving ||= ["HX-Redirect", "HX-Refresh"].some((name) => event.detail.xhr.getResponseHeader(name));
});
addEventListener("pageshow", () => (leaving = false));

document.addEventListener("htmx:beforeRequest", (event) => {
  if (leaving) event.preventDefault();
  const selection = getSelection();
  const selecting = !selection.isCollapsed && event.target.contains(selection.anchorNode);
  if (event.target.id === "live" && (document.hidden || selecting)) event.preventDefault();
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  // Show the hub's own errors in place of the response, but not a proxy's error page.
  const refusal = detail.xhr.getResponseHeader("Warmset-Refusal") !== null;
  if (refusal) Object.assign(detail, { shouldSwap: true, isError: false });
  const busy = detail.xhr.status === 503 && detail.xhr.getResponseHeader("Retry-After");
  if (busy) askAgain(detail.requestConfig, busy);
  showOffline(detail.isError && !busy);
});
document.addEventListener("htmx:sendError", () => showOffline(true));

// An open dialog covers the page, so it gets its own note.
function showOffline(shown) {
  offline.hidden = !shown;
  document.getElementById("dialog-offline")?.remove();
  if (!shown || !modal?.open) return;
  const note = Object.assign(offline.cloneNode(), { id: "dialog-offline" });
  note.textContent = "The hub did not answer, or met a fault. Wait a moment, and try again.";
  body.firstElementChild.after(note);
  note.scrollIntoView({ block: "nearest" });
}

// A busy hub has done nothing with the request, so sending it again is safe. Polls repeat anyway.
function askAgain({ verb, path, elt, target }, seconds) {
  if (elt.getAttribute("hx-trigger")?.includes("every")) return;
  setTimeout(() => elt.isConnected && htmx.ajax(verb, path, { source: elt, target }), spread(seconds));
}

// An image's error event has no HTTP status, so fetch the image to learn it. A success stays in the browser's cache.
const AS_JSON = { headers: { Accept: "application/json" } };
const reloaded = new WeakSet();
async function reload(picture) {
  if (!picture.matches?.("img[src*='picture/?']") || reloaded.has(picture)) return;
  reloaded.add(picture);
  for (let seconds = 1; seconds && picture.isConnected; ) {
    await new Promise((resolve) => setTimeout(resolve, spread(seconds)));
    const reply = await fetch(picture.src, AS_JSON).catch(() => null);
    if (reply?.status === 409) return showUnreadable(picture, (await reply.json()).html);
    if ([400, 413].includes(reply?.status) && picture.closest(".markdown")) return linkTo(picture);
    if (reply?.ok) await reply.blob().then(() => picture.setAttribute("src", picture.src), () => {});
    seconds = reply?.status === 503 && reply.headers.get("Retry-After");
  }
}
document.addEventListener("error", ({ target }) => (target.matches?.("audio, video") ? showPlayError(target) : reload(target)), true);
[...document.querySelectorAll("audio, video")].filter((player) => player.error).forEach(showPlayError);
[...document.images].filter((picture) => picture.complete && !picture.naturalWidth).forEach(reload);

// A card's picture is too large or damaged, which only reading it could tell. The file's page says which.
function linkTo(picture) {
  const href = picture.src.replace("/picture/?large=1&", "/file/?");
  picture.replaceWith(Object.assign(document.createElement("a"), { href, textContent: picture.alt || "Picture" }));
}

async function showPlayError(player) {
  const reply = await fetch(player.src, { headers: { ...AS_JSON.headers, Range: "bytes=0-0" } }).catch(() => null);
  const cause = reply?.status === 409 && (await reply.json()).html;
  showUnreadable(player, cause || "This browser cannot play the file. Download it instead.");
}

// The file's source has changed or is gone. `cause` is the hub's own text, escaped and with links.
function showUnreadable(element, cause) {
  element.replaceWith(Object.assign(document.createElement("span"), { className: "unreadable", textContent: "Unreadable" }));
  const note = document.getElementById("picture-problem");
  const count = document.querySelectorAll(".unreadable").length;
  const lead = count > 1 ? `${count} files on this page are unreadable. This is one of them:\n` : "";
  if (note) Object.assign(note, { innerHTML: lead + cause, hidden: false });
}

// The delay in milliseconds. Jitter keeps clients that were refused together from retrying together.
function spread(seconds) {
  return 1000 * Number(seconds) * (1 + Math.random() / 2);
}

async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // Over plain HTTP there is no clipboard API.
    getSelection().selectAllChildren(source);
    if (!document.execCommand("copy")) return;
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}
