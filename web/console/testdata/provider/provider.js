// An OpenID Connect provider for the console's tests. It takes the client's secret and redirect URL as arguments, and
// prints its issuer. It ends when its standard input does.
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [secret, ...redirects] = process.argv.slice(2);

// A test replaces these with PUT /test. See providerOrders in provider_test.go.
let orders = {};
// It reads this with GET /test.
const seen = { tokenRequests: 0, lastRefusal: "" };

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// The console is at 127.0.0.1, so to a browser this is another site.
const issuer = `http://localhost:${server.address().port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [{ client_id: "carillon", client_secret: secret, redirect_uris: redirects }],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  claims: { profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  findAccount: (ctx, sub) => ({ accountId: sub, claims: () => ({ sub, ...orders.people?.[sub] }) }),
  // A company's own applications ask for no consent.
  async loadExistingGrant({ oidc }) {
    const given = oidc.session.grantIdFor(oidc.client.clientId);
    const grant = (given && (await provider.Grant.find(given))) || new provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
    grant.addOIDCScope(oidc.params.scope);
    await grant.save();
    return grant;
  },
});
provider.on("grant.error", (ctx, error) => (seen.lastRefusal = error.error_detail ?? error.error_description));

// withClaims changes a token, and signs it again with the provider's key.
function withClaims(token, changes) {
  const [header, body] = token.split(".");
  const claims = { ...JSON.parse(Buffer.from(body, "base64url")), ...changes };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

provider.use(async (ctx, next) => {
  await next();
  if (ctx.path === "/token") seen.tokenRequests++;
  if (ctx.body?.id_token && orders.idToken) ctx.body.id_token = withClaims(ctx.body.id_token, orders.idToken);
  if (ctx.path === "/me") Object.assign(ctx.body, orders.userinfo);
  const location = ctx.response.get("Location") ?? "";
  if (orders.hold && redirects.some((url) => location.startsWith(url))) {
    ctx.status = 200;
    ctx.type = "text";
    ctx.body = location;
  }
});

async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<h1>Who are you?</h1><form method="post"><input name="who"><button>Go</button></form>`);
  }
  const who = new URLSearchParams(await text(request)).get("who");
  const result = who ? { login: { accountId: who } } : { error: "access_denied", error_description: "<b>Nobody</b> was named" };
  return provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", async (request, response) => {
  if (request.url.startsWith("/interaction/")) return interact(request, response);
  if (request.url !== "/test") return serve(request, response);
  if (request.method === "PUT") orders = await json(request);
  response.end(JSON.stringify(seen));
});

console.log(issuer);
process.stdin.on("end", () => process.exit()).resume();
