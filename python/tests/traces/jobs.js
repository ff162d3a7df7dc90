// Failing Node jobs, run by record.py.
const { inspect } = require("node:util");
const axios = require("axios");
const pg = require("pg");

const env = process.env;
const stack = (error) => error.stack;

async function record(header, format, job) {
  console.log(`@@ ${header}`);
  await job().catch((error) => console.log(format(error)));
}

async function sql(text, values) {
  const client = new pg.Client();
  await client.connect();
  await client.query(text, values).finally(() => client.end());
}

async function withTimeout(plan) {
  return plan.limits.perMinute;
}

async function main() {
  const { serializeError } = await import(require.resolve("serialize-error"));
  const boss = (error) => JSON.stringify(serializeError(error));
  const path = `/orders/${env.ID}`;

  await record("type_bug unknown TypeError", stack, () => withTimeout({ id: env.ID }));
  await record("fetch_refused transient Error", inspect, () => fetch(env.URL_CLOSED + path));
  await record("axios_unpaid quota AxiosError", stack, () => axios.get(env.URL_UNPAID + path));
  await record("abort_timeout timeout TimeoutError", inspect, () =>
    fetch(env.URL_HANG + path, { signal: AbortSignal.timeout(300) }).catch((cause) => {
      throw new Error(`Could not export order ${env.ID}`, { cause });
    }));
  await record("aggregate_reset transient Error", (error) => inspect(error, { depth: 4 }), () =>
    Promise.any([fetch(env.URL_RESET + path), fetch(`${env.URL_RESET}/mirror${path}`)]));
  await record("check_violation permanent error", inspect, () =>
    sql("insert into quota values ($1, 0)", [env.ID]));
  await record("pg_boss_denied auth error", boss, () => sql("delete from payouts where id = $1", [env.ID]));
  await record("pg_boss_bug unknown ReferenceError", boss, async function checkRateLimit() {
    return invoice.total;
  });
  await record("pg_boss_wrapped_not_found permanent Error", boss, async () => {
    const { status, statusText } = await fetch(env.URL_MISSING + path);
    const cause = Object.assign(new Error(`HTTP ${status} ${statusText}`), { status, timeout: 5000 });
    // serialize-error 8 keeps only an enumerable cause.
    throw Object.assign(new Error(`Could not ship order ${env.ID}`), { cause });
  });
}

main();
