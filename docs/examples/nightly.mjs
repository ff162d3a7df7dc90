// Summarizes the stories that need it. Run: node nightly.mjs
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "@supabase/supabase-js";
import { summarize } from "./summarize.mjs"; // your own work

const supabase = createClient(process.env.SUPABASE_URL, process.env.SUPABASE_SECRET_KEY);
async function mend(name, args) {
  const { data, error } = await supabase.schema("mend").rpc(name, args);
  if (error && error.code !== "MN001") throw error; // MN001: the item is no longer this run's
  return data;
}

const run_id = await mend("start_run", { queue: "summaries", item_cost: 0.02, time_limit: "1 hour" });
for (;;) {
  const [item] = await mend("next_items", { run_id });
  if (!item && !(await mend("run_wait", { run_id }))) break;
  if (!item) { await sleep(1000); continue; }
  const report = { task_id: item.task_id, token: item.token };
  try {
    const { summary, cost } = await summarize(item.payload.title);
    report.cost = cost;
    await supabase.from("stories").update({ summary }).eq("id", item.payload.id).throwOnError();
  } catch (error) {
    await mend("fail", { ...report, message: `${error.message ?? error}`, code: error.code, http_status: error.status });
    continue;
  }
  await mend("complete", report);
}
console.log(JSON.stringify(await mend("finish_run", { run_id })));
await mend("deliver_alerts");
