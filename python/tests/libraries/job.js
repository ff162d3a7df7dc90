// The body of a job, for the libraries written in JavaScript.
const { Client } = require("pg");

module.exports = async function run(name) {
  const client = new Client();
  await client.connect();
  const { rows: [{ error }] } = await client.query("select public.run($1) as error", [name]);
  await client.end();
  if (error === "crash") process.kill(process.pid, "SIGKILL");
  if (error) throw new Error(error);
};
