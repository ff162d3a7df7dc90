// A worker for the queue "invitations", with nothing but the pg client. It reads the PG* variables.
const { Pool } = require("pg");
const { setTimeout: pause } = require("node:timers/promises");

const db = new Pool();
const STOP = Symbol("the task is back in its queue, or no longer ours");

async function invite(task) {
  const send = async (name, key) => console.log(`inviting ${name}, as message ${key}`);
  if (!task.payload.name) throw new Error("nobody to invite");
  await step(task, "send", send, task.payload.name);
  const reply = await start(task, "reply", "wait_for", null, "7 days");
  return reply.action === "timeout" ? "no reply" : reply.result;
}

async function call(task, what, ...values) {
  const { rows: [answer] } = await db.query(`select * from mend.${what}`, [task.task_id, task.token, ...values]);
  if (answer.action === "stop") throw STOP;
  return answer;
}

// These tell a refusal from an error that leaves a step in doubt. fetch puts its code in the cause.
const describe = (error) => [error.message, error.code ?? error.cause?.code, error.http_status];

async function start(task, name, kind, input, duration) {
  task.places.set(name, (task.places.get(name) ?? 0) + 1);
  const values = [name, task.places.get(name), JSON.stringify(input), kind, duration];
  const answer = await call(task, "start_step($1, $2, $3, $4, $5, $6, $7)", ...values);
  if (answer.action === "raise") throw Object.assign(new Error(), answer.result);
  if (answer.action === "wait" || answer.action === "diverged") {
    await Promise.allSettled(task.running); // steps that run side by side with this one
    await call(task, "suspend($1, $2)");
    throw STOP;
  }
  return answer;
}

async function step(task, name, work, input) {
  const { action, result, step, idempotency_key } = await start(task, name, "step", input);
  if (action === "skip") return result;
  // A report is taken even if the task was cancelled meanwhile, so that the step can be undone.
  const running = work(input, idempotency_key).then(
    (done) => call(task, "report_step($1, $2, $3, $4)", step, JSON.stringify(done)),
    async (error) => {
      await call(task, "report_step($1, $2, $3, error => $4, code => $5, http_status => $6)", step, ...describe(error));
      throw Object.assign(error, { step });
    },
  );
  task.running.push(running);
  return (await running).result;
}

async function attempt(task) {
  Object.assign(task, { places: new Map(), running: [] });
  try {
    await call(task, "complete($1, $2, $3)", JSON.stringify(await invite(task)));
  } catch (error) {
    await Promise.allSettled(task.running);
    if (error === STOP) throw error;
    if (error.step) await call(task, "report_uncaught($1, $2, $3)", [error.step]);
    await call(task, "fail($1, $2, $3, code => $4, http_status => $5)", ...describe(error));
  }
}

async function work() {
  for (;;) {
    const { rows: [task] } = await db.query("select * from mend.claim('invitations')");
    await (task ? attempt(task) : pause(1000)).catch((error) => {
      if (error !== STOP && error.code !== "MN001") throw error; // MN001 only says that the lease was lost
      return db.query("select mend.release($1, $2)", [[task.task_id], [task.token]]); // frees its slots in any limit
    });
  }
}

work();
