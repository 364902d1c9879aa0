// The event stream. A page treats each event as a hint to fetch itself again.

const KINDS = ["row", "turn", "approval", "activity", "bots"];
const RETRY_MS = 2000;

/** An id is a place in the person's own log, and then `_OWNER-PLACE` for each other log. */
function placesOf(id) {
  const [own, ...others] = id.split("_");
  return new Map([["own", own], ...others.map((other) => other.split("-"))]);
}

/** Whether the event with this id came after a page that was made at the id `shown`. */
export function isNewer(id, shown) {
  const seen = placesOf(shown);
  return [...placesOf(id)].some(([log, place]) => Number(place) > Number(seen.get(log) ?? -1));
}

/** Call `tell` with the newest event's id and whether the stream is up. Returns a stopper. */
export function listen(after, tell) {
  let source, retry;
  const connect = () => {
    source = new EventSource(`/api/v1/events/?after=${after}`);
    source.onopen = () => tell({ after, connected: true });
    source.onerror = () => {
      // A browser gives up for good on an error status, such as a proxy's during a restart.
      // The server also ends the stream when a bot is taken away, which the refresh then shows.
      source.close();
      retry = setTimeout(connect, RETRY_MS);
      tell({ after, connected: false });
    };
    for (const kind of KINDS) {
      source.addEventListener(kind, (event) => {
        after = event.lastEventId;
        tell({ after, connected: true });
      });
    }
  };
  connect();
  return () => {
    clearTimeout(retry);
    source.close();
  };
}
