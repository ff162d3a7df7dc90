// A stand-in for a paid API. It fails on titles with "flaky", and on all while QUOTA_SPENT is set.
export async function summarize(title) {
  if (process.env.QUOTA_SPENT) {
    throw Object.assign(new Error("You exceeded your current quota"), { status: 429, code: "insufficient_quota" });
  }
  if (title.includes("flaky")) throw Object.assign(new Error("Service Unavailable"), { status: 503 });
  return { summary: `In short: ${title}`, cost: 0.02 };
}
