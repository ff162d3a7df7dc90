// Summarizes the stories that need it. Run: node nightly.mjs
import { setTimeout as sleep } from "node:timers/promises";
import { format } from "node:util";
import { createClient } from "@supabase/supabase-js";
import { summarize } from "./summarize.mjs"; // your own work

const supabase = createClient(process.env.SUPABASE_URL, process.env.SUPABASE_SECRET_KEY);
const mend = async (name, args) => (await supabase.schema("mend").rpc(name, args).throwOnError()).data;

const run_id = await mend("start_run", { queue: "summaries", item_cost: 0.02, time_limit: "1 hour" });
for (;;) {
  const [item] = await mend("next_items", { run_id });
  if (!item && !(await mend("run_wait", { run_id }))) break;
  if (!item) { await sleep(1000); continue; }
  let cost, failure;
  try {
    const answer = await summarize(item.payload.title);
    cost = answer.cost;
    await supabase.from("stories").update({ summary: answer.summary }).eq("id", item.payload.id).throwOnError();
  } catch (error) {
    const message = format("%s", error?.message ?? error).toWellFormed().replaceAll("\0", "");
    failure = { message, code: error?.code, http_status: parseInt(error?.status) };
  }
  const report = { task_id: item.task_id, token: item.token, cost, ...failure };
  await mend(failure ? "fail" : "complete", report).catch((error) => {
    if (error.code !== "MN001") throw error; // MN001: the story took too long, or was cancelled
    return mend("add_cost", { run_id, cost: cost ?? 0, lease_lost: true });
  });
}
console.log(JSON.stringify(await mend("finish_run", { run_id })));
if (!(await mend("check_poller"))) await mend("deliver_alerts");
