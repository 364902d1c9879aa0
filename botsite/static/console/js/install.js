// Browsers offer service workers only over HTTPS and on loopback. The console works without one.
navigator.serviceWorker?.register("/service-worker.js").catch(() => {});
