// Failing .NET jobs, run by record.py.
var id = Environment.GetEnvironmentVariable("ID");

Task Get(string server, int seconds = 5) => new HttpClient { Timeout = TimeSpan.FromSeconds(seconds) }
    .GetStringAsync($"{Environment.GetEnvironmentVariable($"URL_{server}")}/orders/{id}");

async Task Record(string header, Func<Task> job)
{
    Console.WriteLine($"@@ {header}");
    try { await TimeoutMiddleware.InvokeAsync(job); } catch (Exception error) { Console.WriteLine(error); }
}

await Record("refused transient System.Net.Sockets.SocketException", () => Get("CLOSED"));
await Record("client_timeout timeout System.TimeoutException", () => Get("HANG", 1));
await Record("aggregate_busy rate_limited System.Net.Http.HttpRequestException",
    () => Task.Run(() => Task.WaitAll(Get("BUSY"), Get("BUSY"))));
await Record("wrapped_not_found permanent System.Net.Http.HttpRequestException", async () =>
{
    try { await Get("MISSING"); }
    catch (Exception error) { throw new InvalidOperationException($"Could not ship order {id}.", error); }
});
await Record("key_bug unknown System.Collections.Generic.KeyNotFoundException",
    () => new Dictionary<string, Task>()[id]);

static class TimeoutMiddleware
{
    public static async Task InvokeAsync(Func<Task> next) => await next();
}
