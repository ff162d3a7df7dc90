-- The built-in rules for errno, DNS, and the network errors and bugs of Python, Node, Go, the JVM, Ruby, Elixir, PHP,
-- .NET and curl. mend._index_rules in 2_errors/classify.sql collects the rows, and explains their columns.

create or replace function mend._rules_runtimes()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    ('errno', 'names', 'transient', array[
        'ECONNRESET', 'ECONNREFUSED', 'ECONNABORTED', 'EPIPE', 'EHOSTUNREACH', 'EHOSTDOWN', 'ENETUNREACH',
        'ENETDOWN', 'ENETRESET', 'EAGAIN', 'EBUSY', 'EINTR', 'EMFILE', 'ENFILE', 'ENOBUFS', 'ENOMEM',
        'ENOSPC', 'ESTALE', 'EADDRNOTAVAIL', 'connection reset', 'connection refused', 'connection aborted',
        'connection abort', 'broken pipe', 'no route to host', 'host is unreachable', 'host is down',
        'network is unreachable', 'network is down', 'resource busy', 'too many open files',
        'cannot allocate memory', 'no space left on device', 'no buffer space', 'stale file handle',
        'cannot assign requested address', 'interrupted system call', 'forcibly closed', 'actively refused']),
    ('errno', 'names', 'timeout', array['ETIMEDOUT', 'connection timed out', 'operation timed out']),
    ('errno', 'names', 'quota', array['EDQUOT']),
    -- The numbers matter where the system's text is translated.
    ('Linux', 'names', 'transient', array['Errno 32', 'Errno 101', 'Errno 104', 'Errno 111', 'Errno 113']),
    ('Linux', 'names', 'timeout', array['Errno 110']),
    ('Winsock', 'names', 'transient', array[
        'WinError 10051', 'WinError 10053', 'WinError 10054', 'WinError 10061', 'WinError 10065']),
    ('Winsock', 'names', 'timeout', array['WinError 10060', 'WSAETIMEDOUT']),
    ('errno', 'suggests', 'auth', array['EACCES', 'EPERM', 'permission denied', 'operation not permitted']),
    ('DNS', 'names', 'transient', array[
        'EAI_AGAIN', 'ENOTFOUND', 'SERVFAIL', 'failure in name resolution', 'name or service not known',
        'nodename nor servname', 'no such host', 'server misbehaving', 'could not resolve host',
        'getaddrinfo', 'gaierror', 'UnknownHostException', 'NameResolutionError',
        'no address associated with hostname', 'EAI_NONAME', 'NXDOMAIN', 'non-existing domain',
        'UnresolvedAddressException', 'failed to resolve']),
    ('Python', 'names', 'transient', array[
        'ConnectionResetError', 'ConnectionRefusedError', 'ConnectionAbortedError', 'BrokenPipeError',
        'RemoteDisconnected', 'IncompleteRead', 'ChunkedEncodingError', 'RemoteProtocolError',
        'ServerDisconnectedError', 'ClientPayloadError', 'server disconnected',
        'remote end closed connection', 'peer closed connection', 'incomplete chunked read',
        'response ended prematurely', 'all connection attempts failed', 'payload is not completed']),
    ('Python', 'suggests', 'transient', array[
        'ConnectionError', 'ConnectError', 'NewConnectionError', 'ClientConnectorError', 'httpx.ReadError',
        'httpx.WriteError', 'ProxyError', 'NetworkError', 'failed to establish a new connection']),
    ('Python', 'names', 'timeout', array[
        'ReadTimeout', 'ConnectTimeout', 'WriteTimeout', 'socket.timeout', 'read timed out', 'TimeoutExpired',
        'SoftTimeLimitExceeded', 'TimeLimitExceeded']),
    ('Node', 'names', 'transient', array[
        'socket hang up', 'UND_ERR_SOCKET', 'other side closed', 'socket disconnected',
        'ERR_STREAM_PREMATURE_CLOSE', 'premature close', 'ERR_NETWORK', 'ERR_CONNECTION_RESET',
        'ERR_CONNECTION_REFUSED', 'ERR_CONNECTION_CLOSED', 'ERR_NAME_NOT_RESOLVED']),
    ('Node', 'suggests', 'transient', array[
        'TypeError: fetch failed', 'TypeError: Failed to fetch', 'TypeError: terminated']),
    ('Node', 'names', 'timeout', array[
        'ESOCKETTIMEDOUT', 'UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT',
        'ERR_TIMED_OUT', 'ERR_CONNECTION_TIMED_OUT', 'timeout of * exceeded', 'aborted due to timeout',
        'ERR_SOCKET_CONNECTION_TIMEOUT', 'ERR_SOCKET_TIMEOUT', 'ERR_HTTP_REQUEST_TIMEOUT']),
    ('Go', 'names', 'timeout', array[
        'i/o timeout', 'Client.Timeout exceeded', 'handshake timeout', 'timeout awaiting']),
    ('Go', 'names', 'transient', array[
        'use of closed network connection', 'server closed idle connection', 'connection broken',
        'client connection lost']),
    ('Go', 'hints', 'transient', array[
        'unexpected EOF', 'Get * EOF', 'Post * EOF', 'read * EOF', 'dial tcp', 'context canceled']),
    ('Java', 'names', 'timeout', array[
        'SocketTimeoutException', 'connect timed out', 'HttpTimeoutException', 'HttpConnectTimeoutException',
        'ConnectTimeoutException', 'ReadTimeoutException', 'SQLTimeoutException']),
    ('Java', 'suggests', 'transient', array[
        'ConnectException', 'SocketException', 'NoRouteToHostException', 'NoHttpResponseException',
        'ClosedChannelException', 'PrematureCloseException', 'SQLTransientConnectionException',
        'OptimisticLockException', 'CannotAcquireLockException', 'failed to respond',
        'unexpected end of stream', 'stream was reset', 'sending to the backend', 'connection attempt failed',
        'premature end of', 'SQLRecoverableException', 'SQLTransientException',
        'SQLTransactionRollbackException', 'JDBCConnectionException', 'CannotGetJdbcConnectionException',
        'CannotCreateTransactionException', 'LockAcquisitionException', 'StaleObjectStateException',
        'ObjectOptimisticLockingFailureException', 'TransientDataAccessResourceException',
        'ConnectionClosedException', 'RejectedExecutionException', 'CallNotPermittedException']),
    ('Ruby', 'names', 'timeout', array[
        'OpenTimeout', 'execution expired', 'Timeout::Error', 'ActiveRecord::LockWaitTimeout',
        'ActiveRecord::StatementTimeout', 'Rack::Timeout', 'could not obtain a connection from the pool']),
    ('Ruby', 'suggests', 'transient', array[
        'end of file reached', 'ConnectionBad', 'ConnectionNotEstablished', 'ConnectionFailed',
        'ActiveRecord::Deadlocked', 'StaleObjectError', 'UnableToSend', 'CannotConnectError',
        'failed to open TCP connection', 'SocketError', 'Sidekiq::Shutdown']),
    ('.NET', 'names', 'timeout', array['HttpClient.Timeout', 'did not properly respond']),
    -- HttpRequestException is also thrown for a 404, so its messages decide and not its name.
    ('.NET', 'suggests', 'timeout', array['TaskCanceledException', 'a task was canceled']),
    ('.NET', 'suggests', 'transient', array[
        'error occurred while sending the request', 'error while copying content to a stream',
        'data from the transport connection', 'data to the transport connection',
        'SSL connection could not be established', 'exception while reading from stream',
        'exception while writing to stream', 'exception while connecting', 'due to a transient failure',
        'DbUpdateConcurrencyException', 'BrokenCircuitException', 'RedisConnectionException']),
    ('Elixir', 'names', 'timeout', array[
        'GenServer.call * EXIT time out', 'timeout GenServer call', 'Task.await * EXIT time out',
        'TransportError reason: timeout', 'TransportError timeout', 'checkout_timeout',
        'value: {error, timeout}']),
    ('Elixir', 'names', 'transient', array[
        'request was dropped from queue', 'unable to provide a connection within',
        'TransportError reason: closed', 'HTTPoison.Error reason: closed', 'tcp recv: closed',
        'ssl recv: closed', 'tcp send: closed', 'ssl send: closed', 'socket_closed_remotely',
        'pool_not_available']),
    ('Elixir', 'suggests', 'transient', array[
        'TransportError', '{error, closed}', 'noproc', 'nodedown', 'EXIT no process', 'StaleEntryError']),
    ('PHP', 'names', 'timeout', array['maximum execution time of * exceeded', 'TimeoutExceededException']),
    ('PHP', 'suggests', 'transient', array[
        'php_network_getaddresses', 'read error on connection', 'Redis server went away',
        'error while sending QUERY packet', 'DeadlockException']),
    ('curl', 'names', 'transient', array[
        'empty reply from server', 'recv failure', 'transfer closed with', 'couldn''t connect to',
        'cURL error 6', 'cURL error 7', 'cURL error 18', 'cURL error 35', 'cURL error 52', 'cURL error 55',
        'cURL error 56']),
    ('curl', 'names', 'timeout', array[
        'cURL error 28', 'curl: (28)', 'operation too slow', 'timeout was reached']),
    ('data', 'suggests', 'permanent', array[
        'UnicodeDecodeError', 'UnicodeEncodeError', 'codec can''t decode', 'codec can''t encode',
        'invalid byte sequence', 'UndefinedConversionError', 'invalid UTF-8', 'UnidentifiedImageError',
        'cannot identify image file', 'DecompressionBombError', 'InvalidURL', 'ERR_INVALID_URL',
        'ENAMETOOLONG', 'file name too long', 'MalformedURLException', 'URISyntaxException', 'BadZipFile',
        'incompatible character encodings', 'surrogates not allowed', 'cannot unmarshal']),
    ('data', 'hints', 'permanent', array[
        'invalid literal for', 'could not convert string to', 'NumberFormatException',
        'does not match format', 'Invalid isoformat string', 'badly formed hexadecimal UUID',
        'parsing * invalid syntax', 'FormatException', 'invalid value for Integer', 'invalid value for Float',
        'invalid UUID string', 'unparseable date', 'DateTimeParseException', 'cannot parse * invalid_format']),
    -- A bug may be gone after the next deploy, and the names it quotes ('timeout') are no evidence.
    ('bug', 'overrides', 'unknown', array[
        'ZeroDivisionError', 'DivisionByZeroError', 'DivideByZeroException', 'ArithmeticException',
        'ArithmeticError', 'KeyError', 'AttributeError', 'NameError', 'ImportError', 'ModuleNotFoundError',
        'ReferenceError', 'NullPointerException', 'NoMethodError', 'KeyNotFoundException', 'no enum constant']),
    -- These name a file, and its name is the user's.
    ('data', 'overrides', 'unknown', array['FileNotFoundError', 'FileNotFoundException', 'NoSuchFileException']),
    ('data', 'overrides', 'permanent', array['RecordInvalid']),
    ('bug', 'suggests', 'unknown', array[
        'TypeError', 'IndexError', 'AssertionError', 'nil pointer dereference',
        'unexpected keyword argument', 'UnboundLocalError', 'NotImplementedError', 'RecursionError',
        'not JSON serializable', 'is not a function', 'cannot read properties of', 'ERR_MODULE_NOT_FOUND',
        'cannot find module', 'LoadError', 'FrozenError', 'uninitialized constant',
        'undefined method', 'wrong number of arguments', 'FunctionClauseError', 'MatchError',
        'CaseClauseError', 'WithClauseError', 'CondClauseError', 'BadMapError', 'UndefinedFunctionError',
        'Protocol.UndefinedError', 'badmatch', 'badarg', 'function_clause', 'case_clause',
        'NullReferenceException', 'InvalidCastException', 'IndexOutOfRangeException',
        'ArgumentNullException', 'ObjectDisposedException', 'MissingMethodException',
        'NotImplementedException', 'ClassCastException', 'ClassNotFoundException', 'NoClassDefFoundError',
        'NoSuchMethodError', 'NoSuchElementException', 'IndexOutOfBoundsException',
        'ArrayIndexOutOfBoundsException', 'StackOverflowError', 'index out of range',
        'slice bounds out of range', 'assignment to entry in nil map', 'interface conversion',
        'ArgumentCountError', 'BadMethodCallException', 'call to undefined', 'call to a member function',
        'undefined array key', 'undefined variable', 'undefined property']),
    -- A URL without a scheme is most often a setting that was not deployed.
    ('bug', 'suggests', 'unknown', array[
        'MissingSchema', 'no scheme supplied', 'unsupported protocol scheme'])
$$;
