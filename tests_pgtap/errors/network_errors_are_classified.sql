begin;
select plan(43);

create temporary table sample (class text, message text);
insert into sample values
('transient', '%Mint.TransportError{reason: :nxdomain}'),
('transient', '** (Req.TransportError) socket closed'),
('transient', '** (MatchError) no match of right hand side value: {:error, :econnrefused}'),
('transient', 'connection not available and request was dropped from queue after 950ms'),
('transient', '** (DBConnection.ConnectionError) tcp recv: closed'),
('timeout', '%Req.TransportError{reason: :timeout}'),
('timeout', 'exited in: GenServer.call(Cache, :get, 5000) ** (EXIT) time out'),
('transient', 'System.Net.Http.HttpRequestException: An error occurred while sending the request.'),
('permanent', 'HttpRequestException: Response status code does not indicate success: 404 (Not Found).'),
('timeout', 'System.Threading.Tasks.TaskCanceledException: A task was canceled.'),
('transient', 'Npgsql.NpgsqlException: Exception while reading from stream'),
('transient', 'cURL error 56: OpenSSL SSL_read'),
('timeout', 'Maximum execution time of 30 seconds exceeded'),
('transient', 'ActiveRecord::StaleObjectError: Attempted to update a stale object: Order.'),
('transient', 'org.hibernate.exception.JDBCConnectionException: could not execute query'),
(
    'transient',
    '(''Connection aborted.'', RemoteDisconnected(''Remote end closed connection without response''))'
),
('transient', '<urlopen error [Errno -3] Temporary failure in name resolution>'),
('transient', '[Errno 104] Die Verbindung wurde vom Kommunikationspartner zurückgesetzt'),
(
    'transient',
    'Cannot connect to host shop.test:443 ssl:default [Connect call failed (''10.0.0.1'', 443)]'
),
('transient', 'Error: socket hang up'),
('transient', 'write EPIPE'),
('transient', 'TypeError: fetch failed'),
('transient', 'dial tcp: lookup shop.test on 10.0.0.2:53: no such host'),
('transient', 'http2: server sent GOAWAY and closed the connection; LastStreamID=401'),
('transient', 'Post "https://shop.test/pay": EOF'),
('transient', 'org.apache.http.NoHttpResponseException: shop.test:443 failed to respond'),
('transient', 'java.net.UnknownHostException: shop.test'),
('transient', 'OSError: [Errno 24] Too many open files'),
('transient', 'cURL error 52: Empty reply from server'),
('transient', 'rpc error: code = Aborted desc = try the transaction anew'),
('transient', '14 UNAVAILABLE: No connection established'),
('timeout', 'HTTPSConnectionPool(host=''shop.test'', port=443): Read timed out. (read timeout=10)'),
('timeout', 'connect ETIMEDOUT 10.0.0.7:443'),
('timeout', 'context deadline exceeded (Client.Timeout exceeded while awaiting headers)'),
('timeout', 'net/http: TLS handshake timeout'),
('timeout', 'asyncio.exceptions.TimeoutError'),
('timeout', 'Net::ReadTimeout with #<TCPSocket:(closed)>'),
('auth', 'rpc error: code = Unauthenticated desc = bad token'),
('auth', '7 PERMISSION_DENIED: Missing or insufficient permissions.'),
('rate_limited', '8 RESOURCE_EXHAUSTED: Too many outstanding requests'),
('permanent', 'rpc error: code = InvalidArgument desc = name is empty'),
('permanent', 'rpc error: code = NotFound desc = no order 503'),
('unknown', 'x509: certificate signed by unknown authority');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
