# Failing Elixir jobs, run by record.py.
defmodule Shop.HTTPError do
  defexception [:message]
end

defmodule Shop.RateLimiter do
  def check_quota(plan), do: plan.seats + 1
end

defmodule Shop.Jobs do
  def record(header, job) do
    IO.puts("@@ #{header}")
    job.()
  catch
    kind, reason -> IO.puts(Exception.format(kind, reason, __STACKTRACE__))
  end

  def connect(server) do
    port = String.to_integer(System.fetch_env!("PORT_#{server}"))
    {:ok, socket} = :gen_tcp.connect({127, 0, 0, 1}, port, [:binary, active: false, packet: :http_bin])
    socket
  end

  def get(server, id) do
    socket = connect(server)
    :ok = :gen_tcp.send(socket, "GET /orders/#{id} HTTP/1.0\r\n\r\n")
    {:ok, {:http_response, _, status, reason}} = :gen_tcp.recv(socket, 0)
    raise Shop.HTTPError, "order #{id}: HTTP #{status} #{reason}"
  end

  def run(id) do
    {:ok, agent} = Agent.start(fn -> id end)
    record("key_bug unknown KeyError", fn -> Shop.RateLimiter.check_quota(%{id: id, timeout: 5000}) end)
    record("refused transient MatchError", fn -> connect("CLOSED") end)
    record("not_found permanent Shop.HTTPError", fn -> get("MISSING", id) end)
    record("call_timeout timeout -", fn -> Agent.get(agent, fn _ -> get("HANG", id) end, 100) end)
  end
end

Shop.Jobs.run(String.to_integer(System.fetch_env!("ID")))
