# Failing Ruby jobs, run by record.py.
require "net/http"
require "pg"

ID = ENV["ID"]
class SyncError < StandardError; end

def record(header)
  puts "@@ #{header}"
  yield
rescue StandardError => e
  puts e.full_message(highlight: false, order: :top)
end

def get(server, seconds = 5)
  Net::HTTP.start("127.0.0.1", ENV["PORT_#{server}"], read_timeout: seconds, max_retries: 0) do |http|
    http.get("/orders/#{ID}").value
  end
end

def with_rate_limit(plan) = plan[:quota].fetch(:daily)

record("nil_bug unknown NoMethodError") { with_rate_limit({ id: ID }) }
record("read_timeout timeout Net::ReadTimeout") { get("HANG", 0.3) }
record("wrapped_down transient Net::HTTPFatalError") do
  get("DOWN")
rescue Net::HTTPFatalError
  raise SyncError, "could not sync order #{ID}"
end
record("bug_while_handling_not_found unknown KeyError") do
  get("MISSING")
rescue Net::HTTPClientException => e
  e.response.to_hash.fetch("x-trace")
end
record("misleading_value permanent PG::InvalidTextRepresentation") do
  PG.connect.exec_params("select $1::int", [ID.to_i % 3 == 0 ? "connection refused" : "rate limit exceeded"])
end
