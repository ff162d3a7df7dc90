// Keeps a screen up to date. Only #live is replaced, and forms stand outside it, so nothing that is typed is lost.
const FOCUSABLE = "a, summary, pre";

async function refresh() {
  const live = document.getElementById("live");
  const started = Date.now();
  if (!document.hidden && getSelection().isCollapsed) {
    const response = await fetch(location.href, { redirect: "error" }).catch(() => null);
    const page = response && new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
    const fresh = response?.ok && page.getElementById("live");
    const wasAway = live.querySelector("[data-away]");
    if (response?.ok && wasAway) return location.assign(location.href.split("#")[0]);
    document.getElementById("stale").hidden = Boolean(fresh || wasAway);
    if (fresh && getSelection().isCollapsed) {
      document.title = page.title;
      replace(live, fresh);
    }
  }
  // A slow screen is asked for less often, so that an open tab is never more than a light load.
  setTimeout(refresh, Math.max(5000, (Date.now() - started) * 10));
}

// The reader keeps their place: the focus, what they have unfolded, and how far they have scrolled a traceback.
function replace(live, fresh) {
  const all = (root, selector) => [...root.querySelectorAll(selector)];
  const isAlike = (element) => element.tagName === focused.tagName && element.href === focused.href;
  const focused = document.activeElement;
  const nth = all(live, FOCUSABLE).filter(isAlike).indexOf(focused);
  const scrolled = all(live, "pre").map((pre) => pre.scrollTop);
  for (const details of all(fresh, "details")) details.open = document.getElementById(details.id)?.open ?? details.open;
  live.replaceWith(fresh);
  all(fresh, "pre").forEach((pre, n) => (pre.scrollTop = scrolled[n] ?? 0));
  all(fresh, FOCUSABLE).filter(isAlike)[nth]?.focus({ preventScroll: true });
}

if (document.getElementById("live")) setTimeout(refresh, 5000);
