// An application of pg-boss, whose package is the first argument. test_libraries.py explains the commands.
const run = require("./job.js");

const [version, command, ...names] = process.argv.slice(2);
const library = require(version);

async function main() {
  const { PGHOST: host, PGDATABASE: database, PGUSER: user } = process.env;
  const boss = new (library.PgBoss ?? library)({ host, database, user, schedule: false });
  boss.on("error", console.error);
  await boss.start();
  if (command === "install") {
    await boss.createQueue("send", { retryLimit: 1 });
    // Version 10 has no policy that keeps a job out for the sake of one that has not started.
    if (library.PgBoss) await boss.createQueue("unique", { retryLimit: 1, policy: "exclusive" });
  }
  for (const name of names) await boss.send(name.startsWith("unique") ? "unique" : "send", { name });
  if (command !== "work") return boss.stop({ graceful: false });
  for (const queue of library.PgBoss ? ["send", "unique"] : ["send"]) {
    await boss.work(queue, { pollingIntervalSeconds: 0.5 }, ([job]) => run(job.data.name));
  }
}

main();
