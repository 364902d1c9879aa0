// Shows a page of ours when the server cannot be reached. That page is part of this script, so
// nothing is ever put in a cache.

const OFFLINE_PAGE = {{ page|safe }};
const OFFLINE_HEADERS = {
  "Content-Type": "text/html; charset=utf-8",
  "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
  "Cache-Control": "no-store",
};

addEventListener("install", (event) => {
  skipWaiting();
  // Where the browser can, everything but a page goes straight out, without waking this worker.
  const modes = ["cors", "no-cors", "same-origin"];
  const routes = modes.map((requestMode) => ({ condition: { requestMode }, source: "network" }));
  event.addRoutes?.(routes).catch(() => {});
});

addEventListener("fetch", (event) => {
  const { mode, method, url } = event.request;
  const { pathname, searchParams } = new URL(url);
  // Downloads, and returns from a provider, are best left to the browser.
  const isPage = mode === "navigate" && !pathname.startsWith("/api/") && !searchParams.has("state");
  if (!isPage || method !== "GET") return;
  const offline = () => new Response(OFFLINE_PAGE, { status: 503, headers: OFFLINE_HEADERS });
  event.respondWith(fetch(event.request).catch(offline));
});
