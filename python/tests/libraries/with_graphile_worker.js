// An application of Graphile Worker. test_libraries.py explains the commands.
const worker = require("graphile-worker");
const run = require("./job.js");

const [command, ...names] = process.argv.slice(2);
const logger = new worker.Logger(() => () => {});

async function main() {
  const utilities = await worker.makeWorkerUtils({ logger });
  if (command === "install") await utilities.migrate();
  for (const name of names) {
    // A named queue has a lock of its own, which a crash also leaves behind.
    const jobKey = name.startsWith("unique") ? "key" : undefined;
    await utilities.addJob("send", { name }, { maxAttempts: 2, queueName: "mail", jobKey });
  }
  await utilities.release();
  if (command === "work") await worker.run({ logger, pollInterval: 100, taskList: { send: (job) => run(job.name) } });
}

main();
