// The server renders every page whole. This script fetches a page again and patches the parts that
// changed, so it knows nothing about jobs. All else here is a convenience that pages can do without.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// The content policy allows this one way from text to markup, and only the server's pages take it.
const markup = globalThis.trustedTypes?.createPolicy("page", { createHTML: (html) => html }) ?? { createHTML: (html) => html };

async function fetchPage(url, options) {
  const response = await fetch(url, { ...options, headers: { "Carillon-Refresh": "1" } });
  const page = new DOMParser().parseFromString(markup.createHTML(await response.text()), "text/html");
  return { status: response.status, ok: response.ok, page };
}

// morph makes old look like fresh. It keeps the elements that it can, and with them the focus, the
// ticked boxes and what has been typed. An element with an id is only ever matched with its namesake.
function morph(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "SELECT") return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const key = (node) => node.id || node.nodeName;
  const spare = new Map();
  for (const child of old.childNodes) spare.set(key(child), [...(spare.get(key(child)) ?? []), child]);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = spare.get(key(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  // Moving an element takes the focus from it, so the others move around the one that has it.
  let next = null;
  for (const child of wanted.reverse()) {
    if (child.contains(document.activeElement)) {
      while (child.nextSibling !== next) child.before(child.nextSibling);
    } else if (child.parentNode !== old || child.nextSibling !== next) {
      old.insertBefore(child, next);
    }
    next = child;
  }
}

function patch(page, regions) {
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh) morph(region, fresh);
  }
}

// latest wraps a function that fetches, so that each call aborts the one before.
function latest(work) {
  let running;
  return async (delay = 0) => {
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      await pause(delay);
      await work(signal);
    } catch {
      if (!signal.aborted) one("#stale").hidden = false;
    }
  };
}

const refresh = latest(async (signal) => {
  const { status, ok, page } = await fetchPage(location.href, { signal });
  // The session has ended, the thing is gone, or the cluster is back.
  if ([401, 403, 404].includes(status) || (ok && one("[data-retry]"))) return location.reload();
  // Buttons outside the live parts depend on the role too.
  if (ok && page.body.dataset.role !== document.body.dataset.role) return location.reload();
  one("#stale").hidden = ok || Boolean(one("[data-retry]"));
  if (ok) patch(page, all("[data-live]"));
});

async function keepLive() {
  one("#live")?.removeAttribute("hidden");
  for (let took = 0; ; ) {
    await pause(Math.min(Math.max(2000, 20 * took), 15000)); // A page that is costly is asked for less often.
    if (document.hidden || one("#live input")?.checked === false || !getSelection().isCollapsed) continue;
    const start = performance.now();
    await refresh();
    took = performance.now() - start;
  }
}

// The server writes times in the zone that this cookie names.
function tellZone() {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const cookie = `carillon_zone=${encodeURIComponent(timeZone)}`;
  const told = () => document.cookie.split("; ").includes(cookie);
  const known = told();
  document.cookie = `${cookie}; path=/ui; max-age=31536000; samesite=lax`;
  // Only a page with live parts is sure to be no form's answer.
  if (!known && told() && one("[data-live]") && document.documentElement.dataset.zone !== timeZone) location.reload();
}

function filterAsTyped(form) {
  const filter = (event) => {
    event.preventDefault();
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
    refresh(event.target.type === "search" ? 120 : 0);
  };
  form.addEventListener("input", filter);
  form.addEventListener("submit", filter);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("[type=search], select")) return;
    event.preventDefault();
    one("[type=search]", form).focus();
  });
}

function assistEditor(form) {
  const post = (action, signal) => {
    const body = new URLSearchParams(new FormData(form));
    body.set("do", action);
    return fetchPage(location.href, { method: "POST", body, signal });
  };

  const preview = latest(async (signal) => {
    const { ok, page } = await post("preview", signal);
    one("#stale").hidden = ok;
    if (!ok) return;
    patch(page, [one("#preview")]);
    if (one("#schedule").contains(document.activeElement)) one("#preview > p").scrollIntoView({ block: "nearest" });
  });
  one("#schedule").addEventListener("input", () => preview(120));
  one("#schedule").addEventListener("click", ({ target }) => {
    if (!target.dataset.cron) return;
    form.elements["schedule.cron"].value = target.dataset.cron;
    preview();
  });
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone")]);
  one("#zones").append(...[...zones].map((zone) => new Option(zone)));

  form.addEventListener("submit", async (event) => {
    if (event.submitter?.value !== "test") return;
    event.preventDefault();
    const panel = one("#test");
    if (panel.ariaBusy) return;
    panel.ariaBusy = "true";
    try {
      const { page } = await post("test");
      one("#stale").hidden = Boolean(page.getElementById(form.id));
      patch(page, [form]);
      (one("[aria-invalid]", form) ?? one("#test-verdict"))?.focus();
    } catch {
      one("#stale").hidden = false;
    }
    panel.ariaBusy = null;
  });
}

// A second click would make a second job, or be told that the first has taken the name.
function submitOnce(form) {
  let sent = false;
  form.addEventListener("submit", (event) => {
    if (event.defaultPrevented) return;
    if (sent) event.preventDefault();
    sent = true;
  });
  addEventListener("pageshow", () => (sent = false));
}

tellZone();
all("[data-filter]").forEach(filterAsTyped);
all("#editor").forEach(assistEditor);
all("#editor, [data-once]").forEach(submitOnce);
// A browser may keep a page as it was left, and the Back button must not bring a secret back.
addEventListener("pagehide", () => all("[data-once]:has(.hush)").forEach((form) => form.reset()));
for (const tab of all(".tabs [aria-current]")) tab.parentNode.scrollLeft = tab.offsetLeft - innerWidth / 2;
one("[data-select]")?.select();
// A new key is shown in the form's answer. Once that counts as a plain page, a reload makes no second key.
if (one("#secret")) history.replaceState(null, "", location.href);
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-all]")) return;
  for (const box of all("[name=job]", target.form)) box.checked = target.checked;
});
if (one("[data-live], [data-retry]")) keepLive();
