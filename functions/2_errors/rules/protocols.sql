-- The built-in rules for HTTP (RFC 9110), gRPC, SMTP (RFC 5321 and 3463) and TLS. mend._index_rules in
-- 2_errors/classify.sql collects the rows, and explains their columns.

create or replace function mend._rules_protocols()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    ('HTTP', 'names', 'rate_limited', array[
        '#429', 'Too Many Requests', 'TooManyRequests', '429 Client Error', 'HTTPTooManyRequests',
        '503 Slow Down']),
    ('HTTP', 'names', 'auth', array[
        '#401', '#407', '401 Unauthorized', '401 Client Error', 'Proxy Authentication Required']),
    ('HTTP', 'names', 'timeout', array[
        '#408', '#504', '#522', '#524', 'Gateway Timeout', 'Gateway Time-out', 'GatewayTimeout',
        '408 Request Timeout', '504 Server Error']),
    ('HTTP', 'names', 'transient', array[
        '#502', '#503', '#520', '#521', '#523', '#529', 'Bad Gateway', 'BadGateway', 'Service Unavailable',
        'ServiceUnavailable', '502 Server Error', '503 Server Error', 'HTTP 530', 'status code 530']),
    -- A 500 or 403 often carries a more exact cause in its body.
    ('HTTP', 'suggests', 'transient', array[
        '#500', '#423', '#425', '#507', '#525', 'Internal Server Error', 'InternalServerError',
        '500 Server Error', '423 Locked', '425 Too Early', 'Insufficient Storage', '#598', '#599']),
    ('HTTP', 'suggests', 'auth', array['#403', '403 Forbidden', '403 Client Error']),
    ('HTTP', 'suggests', 'quota', array['#402', 'Payment Required', '402 Client Error']),
    ('HTTP', 'overrides', 'permanent', array['Unavailable For Legal Reasons']),
    -- Services send 400 for throttling and expired keys too, so any sign of those comes first.
    ('HTTP', 'hints', 'permanent', array[
        '#400', '#404', '#405', '#406', '#410', '#411', '#413', '#414', '#415', '#416', '#422', '#431',
        '#501', '400 Bad Request', '400 Client Error', '404 Not Found', '404 page not found',
        '404 Client Error', 'Method Not Allowed', '406 Not Acceptable', '410 Gone', 'Payload Too Large',
        'Entity Too Large', 'Content Too Large', 'URI Too Long', 'Unsupported Media Type',
        'Range Not Satisfiable', 'Unprocessable Entity', 'Unprocessable Content', '422 Client Error',
        'BadRequestError', 'UnprocessableEntityError', '501 Not Implemented', 'Not Found for url',
        'Bad Request for url', 'Not Found (404)', 'Bad Request (400)', 'Header Fields Too Large']),
    ('HTTP/2', 'names', 'transient', array[
        'GOAWAY', 'REFUSED_STREAM', 'RST_STREAM', 'ERR_HTTP2_STREAM_ERROR']),
    ('proxy', 'names', 'transient', array[
        'no healthy upstream', 'upstream connect error', 'upstream prematurely closed', 'no live upstreams']),
    ('Cloudflare', 'names', 'rate_limited', array['error code: 1015', 'Error 1015']),
    -- Checked against Google's AIP-194.
    ('gRPC', 'names', 'timeout', array['DEADLINE_EXCEEDED', 'deadline exceeded']),
    ('gRPC', 'names', 'auth', array['UNAUTHENTICATED']),
    -- A client that cannot refresh its token reports UNAVAILABLE.
    ('gRPC', 'overrides', 'auth', array['metadata from plugin failed * invalid_grant']),
    ('gRPC', 'names', 'transient', array[
        'code = Unavailable', 'StatusCode.UNAVAILABLE', '14 UNAVAILABLE', 'transport is closing',
        'failed to connect to all addresses', 'errorcode UNAVAILABLE', 'status UNAVAILABLE',
        'StatusRuntimeException: UNAVAILABLE', 'stream removed', 'socket closed',
        'error reading from server']),
    ('gRPC', 'suggests', 'transient', array[
        'code = Aborted', 'StatusCode.ABORTED', '10 ABORTED', 'status ABORTED', 'errorcode ABORTED',
        'code = Internal', 'StatusCode.INTERNAL', '13 INTERNAL', 'errorcode INTERNAL']),
    ('gRPC', 'suggests', 'rate_limited', array['RESOURCE_EXHAUSTED', 'resource has been exhausted']),
    ('gRPC', 'suggests', 'auth', array['PERMISSION_DENIED']),
    ('gRPC', 'names', 'permanent', array['message larger than max']),
    ('gRPC', 'suggests', 'permanent', array['code = Unimplemented']),
    ('gRPC', 'hints', 'permanent', array[
        'INVALID_ARGUMENT', 'an invalid argument', 'errorcode NOT_FOUND', 'UNIMPLEMENTED', 'code = NotFound',
        'StatusCode.NOT_FOUND', '5 NOT_FOUND', 'ALREADY_EXISTS', 'OUT_OF_RANGE']),
    -- Sent over HTTP as a 400, but the same call works once the state of the system changes.
    ('gRPC', 'hints', 'unknown', array['FAILED_PRECONDITION']),
    ('gRPC', 'names', 'rate_limited', array['too_many_pings', 'ENHANCE_YOUR_CALM']),
    -- Checked against RFC 3463.
    -- In SMTP the sense of the first digit is reversed: 4xx is temporary and 5xx is permanent.
    ('SMTP', 'names', 'transient', array[
        '421 4', '450 4', '451 4', '452 4', '454 4', 'greylisted', 'greylisting', 'SMTPServerDisconnected',
        'SMTPConnectError', 'local error in processing', 'insufficient system storage']),
    ('SMTP', 'suggests', 'transient', array[
        '#421', '#450', '451 requested', '#452', '#454', '450 requested', '421 service', '#455']),
    ('SMTP', 'names', 'rate_limited', array['4.7.28', 'unusual rate', 'too many messages']),
    ('SMTP', 'names', 'auth', array[
        '#535', '#534', '535 5.7', '534 5.7', '530 5.7', 'SMTPAuthenticationError',
        'username and password not accepted', 'relay access denied']),
    ('SMTP', 'names', 'quota', array['550 5.4.5']),
    ('SMTP', 'suggests', 'permanent', array[
        '550 5.1', '553 5.1', '501 5.1', '552 5.3.4', '550 5.2.1', '550 * user unknown', '550 * no such user',
        '550 * mailbox unavailable', '550 * recipient address rejected', 'message size exceeds',
        '552 5.2.3']),
    ('SMTP', 'hints', 'permanent', array['#550', '#551', '#553', '#554', '550 5', '553 5', '554 5', '555 5']),
    ('SMTP', 'overrides', 'transient', array['temporary authentication failure']),
    -- One recipient's limits say nothing of the sender's.
    ('SMTP', 'overrides', 'transient', array[
        '450 4.2.2', '451 4.2.2', '452 4.2.2', 'receiving mail at a rate', 'receiving mail too quickly']),
    ('SMTP', 'overrides', 'unknown', array[
        '550 5.2.2', '552 5.2.2', '554 5.2.2', 'mailbox full', 'mailbox is full', 'inbox is full',
        'mailbox * quota', 'quota * mailbox', 'recipient * over quota', 'tried to reach is over quota',
        'inbox is out of storage', 'exceeded storage allocation', '552 quota exceeded',
        '552 user * over quota']),
    -- Exchange Online's answer for an address that it does not know.
    ('SMTP', 'overrides', 'permanent', array['5.4.1 Recipient address rejected: Access denied']),
    -- A 5xx that says to try later, or whose detail RFC 3463 calls transient.
    ('SMTP', 'suggests', 'transient', array[
        '550 * later', '552 * later', '553 * later', '554 * later', '550 * temporarily', '554 * temporarily',
        '550 * try again in', '550 * please retry', '552 5.3.1', '550 5.3.2', '554 5.3.2', '550 5.4.3',
        '550 5.4.7', '554 5.4.7']),
    -- The sender's address, DNS or reputation, or the server's setup, which a person can fix.
    ('SMTP', 'suggests', 'unknown', array[
        '550 5.1.7', '553 5.1.7', '501 5.1.7', '550 5.1.8', '553 5.1.8', '550 5.3.5', '554 5.3.5',
        '550 5.7.23', '550 5.7.25', '550 5.7.26', '550 5.7.27', '550 5.7.515', 'sender address rejected',
        'Spamhaus']),
    ('TLS', 'names', 'transient', array[
        'UNEXPECTED_EOF_WHILE_READING', 'EOF occurred in violation of protocol', 'SSLEOFError',
        'bad record mac', 'remote host terminated the handshake']),
    -- A certificate is fixed by a person, and says nothing against the task.
    ('TLS', 'suggests', 'unknown', array[
        'CERTIFICATE_VERIFY_FAILED', 'certificate verify failed', 'x509', 'PKIX', 'certificate has expired'])
$$;
