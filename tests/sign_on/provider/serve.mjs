// npm's oidc-provider on loopback, with one client, and a bare page in place of a login.
// Usage: node serve.mjs PORT REDIRECT_URI CLIENT_SECRET

import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, redirectUri, secret] = process.argv.slice(2);
const groupsOf = new Map();

const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: "botsite", client_secret: secret, redirect_uris: [redirectUri] }],
  claims: { profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
  pkce: { required: () => true },
  cookies: { keys: ["not-a-real-key"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: sub, groups: groupsOf.get(sub) }),
  }),
});

const PAGE = `<!doctype html><title>Provider</title><form>
  <label>Account <input name="account"></label> <label>Groups <input name="groups"></label>
  <button name="choice" value="allow">Allow</button> <button name="choice" value="refuse">Refuse</button>
</form>`;

async function interact(request, response) {
  const form = new URL(request.url, provider.issuer).searchParams;
  if (!form.has("choice")) return response.setHeader("Content-Type", "text/html").end(PAGE);
  if (form.get("choice") === "refuse") {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const accountId = form.get("account");
  groupsOf.set(accountId, form.get("groups").split(" ").filter(Boolean));
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const protocol = provider.callback();
createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? interact : protocol)(request, response),
).listen(port, "127.0.0.1", () => console.log("Listening"));
