// A worker for the queue "invitations", with nothing but the pg client. It reads the PG* variables.
const { Pool } = require("pg");
const { setTimeout: pause } = require("node:timers/promises");

const db = new Pool();
const STOP = Symbol("the task is back in its queue, or no longer ours");

async function invite(task) {
  if (!task.payload.name) throw new Error("nobody to invite");
  await step(task, "send", async (key) => console.log(`inviting ${task.payload.name}, as message ${key}`));
  const reply = await call(task, "wait_for($1, $2, 'reply', timeout => '7 days')");
  return reply.action === "timeout" ? "no reply" : reply.result;
}

async function call(task, what, ...values) {
  const { rows: [answer] } = await db.query(`select * from mend.${what}`, [task.task_id, task.token, ...values]);
  if (answer.action === "wait" || answer.action === "stop") throw STOP;
  return answer;
}

async function step(task, name, work) {
  const begun = await call(task, "begin_step($1, $2, $3), mend.idempotency_key($1, $3)", name);
  if (begun.action === "skip") return begun.result;
  const result = await work(begun.idempotency_key).catch(async (error) => {
    await call(task, "report_step($1, $2, $3, error => $4)", name, String(error));
    throw error;
  });
  // This is taken even if the task was cancelled meanwhile, so that the step can be undone.
  return (await call(task, "report_step($1, $2, $3, $4)", name, JSON.stringify(result))).result;
}

async function attempt(task) {
  try {
    await call(task, "complete($1, $2, $3)", JSON.stringify(await invite(task)));
  } catch (error) {
    if (error === STOP) return;
    await call(task, "fail($1, $2, $3, code => $4)", error.message, error.code);
  }
}

async function work() {
  for (;;) {
    const { rows: [task] } = await db.query("select * from mend.claim('invitations')");
    await (task ? attempt(task) : pause(1000)).catch((error) => {
      if (error.code !== "MN001") throw error; // which only says that the lease was lost
    });
  }
}

work();
