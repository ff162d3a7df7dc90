-- The built-in rules for plain wording that many services share. mend._index_rules in 2_errors/classify.sql collects
-- the rows, and explains their columns.

create or replace function mend._rules_wording()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    (null, 'names', 'quota', array[
        'quota exceeded', 'quota exhausted', 'quota reached', 'quota has been', 'quota is exhausted',
        'exceeded your quota', 'exceeded the quota', 'exceeded its quota', 'out of quota',
        'insufficient quota', 'daily * limit exceeded', 'daily limit', 'monthly limit', 'monthly quota',
        'daily quota', 'monthly usage', 'spending limit', 'spend limit', 'usage limit', 'plan limit',
        'insufficient credits', 'insufficient credit', 'insufficient balance', 'out of credits',
        'not enough credits', 'credits exceeded', 'credits exhausted', 'trial has expired',
        'subscription has expired', 'over quota', 'quota limit reached', 'QuotaExceededError',
        'QuotaExceededException', 'credit limit', 'no credits', 'exhausted * credits', 'balance is too low',
        'balance is insufficient', 'budget exceeded', 'budget has been exceeded', 'usage cap',
        'OVER_DAILY_LIMIT', 'monthly * limit exceeded', 'free tier limit', 'daily messages limit',
        'daily sending', 'daily * limit reached', 'monthly * limit reached', 'account has run out of',
        'run out of credits', 'limit for this month', 'credits have been', 'payment * overdue',
        'unpaid invoices', 'storage limit', 'exceeded * credits', 'depleted * credits', 'credits * depleted',
        'used all * credits', 'budget has been reached', 'reached your daily', 'reached your monthly',
        'exceeded your daily', 'exceeded your monthly', 'daily * quota', 'monthly * quota']),
    (null, 'suggests', 'quota', array['exceeded * quota', 'reached * quota']),
    (null, 'hints', 'quota', array[
        'quota', 'billing details', 'billing account', 'upgrade your plan', 'more credits', 'past due',
        'daily * limit', 'monthly * limit', 'your plan', 'current plan', 'free plan', 'free tier',
        'trial account', 'top up', 'allowance', 'credit balance', 'payment method * required',
        'add a payment method', 'used up', 'limit * subscription', 'subscription * limit', 'billing period',
        'billing cycle', 'plan allows', 'limit * per day', 'limit * per month']),
    (null, 'names', 'rate_limited', array[
        'rate limit', 'rate limits', 'rate limited', 'rate limiting', 'throttled', 'throttling',
        'too many concurrent', 'concurrency limit', 'too many calls', 'too frequently', 'too quickly',
        'too fast', 'request limit reached', 'request limit exceeded', 'OVER_QUERY_LIMIT', 'flood control',
        'secondly limit', 'reduce request rates', 'exceeded * calls per second',
        'exceeded * requests per second', 'exceeded * requests per minute', 'rate too high',
        'too many queries', 'limiting requests', 'limiting your requests', 'requests are being limited']),
    (null, 'hints', 'rate_limited', array[
        'slow down', 'requests per second', 'requests per minute', 'calls per second', 'throttle',
        'retry after', 'limit * per second', 'limit * per minute', 'request rate', 'sending rate',
        'limiter']),
    (null, 'names', 'auth', array[
        'authentication failed', 'authentication failure', 'authentication required', 'authentication error',
        'authentication unsuccessful', 'authorization failed', 'failed to authenticate',
        'invalid credentials', 'invalid authentication', 'credentials * expired', 'invalid API key',
        'missing API key', 'expired API key', 'API key * invalid', 'API key * expired', 'API key * revoked',
        'invalid access token', 'token expired', 'token has expired', 'token is expired',
        'token has been expired', 'token * revoked', 'expired token', 'JWT expired', 'TokenExpiredError',
        'ExpiredSignatureError', 'signature has expired', 'login failed', 'invalid username or password',
        'access denied', 'not authorized', 'insufficient permissions', 'insufficient privileges',
        'signature expired', 'must have admin', 'bad auth', 'invalid login', 'invalid password',
        'incorrect password', 'wrong password', 'token is invalid', 'invalid bearer token', 'invalid JWT',
        'JsonWebTokenError', 'unable to authenticate', 'could not authenticate', 'invalid_access_token',
        'UnauthorizedError', 'UnauthorizedException', 'ForbiddenError', 'ForbiddenException',
        'AuthenticationException', 'AuthError', 'account * suspended', 'account * deactivated']),
    (null, 'hints', 'auth', array[
        'unauthorized', 'unauthorised', 'forbidden', 'invalid token', 'not authenticated',
        'access is denied', 'credentials', 'API key', 'access token', 'refresh token', 'authentication',
        'no permission', 'not have * permission', 'not have access', 'client secret', 'invalid signature',
        'session expired', 'session has expired', 'could not read Username', 'SASL',
        'not allowed to perform', 'not permitted to', 'missing scopes', 'required scope', 'lacks permission',
        'missing permissions', 'required permissions', 'required permission', 'insufficient scope',
        'reauthenticate', 'log in again', 'sign in again', 'auth token', 'grant has expired', 'bearer token',
        'private key * invalid']),
    (null, 'names', 'timeout', array['timed out', 'due to connection timeout', 'due to timeout']),
    (null, 'suggests', 'timeout', array[
        'request timeout', 'connection timeout', 'connect timeout', 'read timeout', 'timeout exceeded',
        'timeout after', 'timeout waiting', 'timeout while', 'time limit exceeded']),
    (null, 'hints', 'timeout', array[
        'timeout', 'timedout', 'exceeded time limit', 'respond * in time', 'took too long',
        'taking too long', 'ran for longer than', 'maximum execution time', 'timeouts', 'time out',
        'deadline of * exceeded', 'waiting failed * exceeded', 'did not * within * seconds',
        'no response * within']),
    (null, 'names', 'transient', array[
        'temporarily unavailable', 'temporary failure', 'temporary error', 'overloaded', 'over capacity',
        'server is busy', 'server busy', 'deadlock', 'connection closed', 'connection lost',
        'connection terminated', 'connection was closed', 'connection is closed', 'connection was reset',
        'reset by peer']),
    (null, 'hints', 'transient', array[
        'try again', 'please retry', 'retry later', 'temporarily', 'transient', 'unavailable', 'maintenance',
        'internal error', 'InternalError', 'network error', 'connection error', 'connection failed',
        'failed to connect', 'unable to connect', 'could not connect', 'cannot connect', 'shutting down',
        'not ready', 'not yet', 'please wait', 'busy', 'out of memory', 'outage', 'connectivity',
        'connection * closed', 'connection * lost', 'connection * dropped', 'connection * failed',
        'connection not open', 'error * connecting to', 'disconnected', 'unreachable', 'I/O error',
        'currently loading', 'is starting', 'restarting', 'warming up', 'high demand', 'heavy load',
        'high load', 'server error', 'service error', 'stream closed', 'stream error', 'network failure',
        'ConnectionException', 'ServerError', 'lock * not acquired', 'could not acquire',
        'failed to acquire', 'unable to acquire', 'try * again', 'retrying may', 'retry the request',
        'retry your request', 'retry the operation', 'come back later', 'at this time', 'at the moment',
        'right now', 'being processed', 'being created', 'being updated', 'being provisioned', 'rebooting',
        'starting up', 'shutdown', 'initializing', 'failover', 'cannot acquire']),
    (null, 'suggests', 'permanent', array[
        'invalid timeout value',
        'validation error for * input should be', 'validation errors for * input should be',
        'invalid value * supported values are']),
    -- A model that declines a prompt will decline it again, and each try is paid for.
    ('model', 'suggests', 'permanent', array(
        select speaker || ' ' || deed
        from unnest(array[
            'I can''t', 'I cannot', 'I can not', 'I won''t', 'I will not', 'I won''t be able to', 'I''m unable to',
            'I am unable to', 'I''m not able to', 'I am not able to']) as speaker,
            unnest(array['help', 'assist', 'comply', 'fulfill', 'provide', 'engage', 'do that']) as deed
    ) || array[
        'I must decline', 'I have to decline', 'model refused', 'model declined', 'refused by the model',
        'model refusal', 'ModelRefusalError', 'OpenAIRefusalError', 'stop_reason refusal', 'stop reason refusal',
        'finish_reason refusal', 'finish_reason safety', 'finish reason safety', 'block_reason safety',
        'PROHIBITED_CONTENT', 'guardrail_intervened', 'content_filtered', 'ContentFilterFinishReasonError']),
    -- Any of these is reason enough not to give up on a 400 or a 404.
    (null, 'hints', 'unknown', array[
        'expired', 'limit exceeded', 'limit reached', 'too many', 'in progress', 'locked', 'concurrent',
        'concurrently', 'conflict', 'retry', 'suspended', 'disabled', 'still', 'currently', 'capacity',
        'balance', 'authorization', 'permission', 'permissions', 'credits', 'billing', 'retrying', 'retried',
        'retryable', 'retriable', 'pending', 'in use', 'later', 'temporary', 'paused', 'offline',
        'exhausted', 'revoked', 'inactive', 'not enabled', 'not active', 'went wrong', 'unexpected error',
        'unknown error', 'upstream', 'valid state', 'invalid state', 'current state', 'wrong state',
        'InvalidState', 'not available', 'not running', 'stopped', 'reached * limit', 'reached * maximum',
        'hit * limit', 'insufficient', 'not enough', 'another operation', 'another request',
        'another process', 'blocked', 'unverified']),
    (null, 'hints', 'permanent', array[
        'ValidationError', 'validation failed', 'validation error', 'missing required field',
        'missing required parameter', 'invalid email address', 'unsupported file type',
        'unsupported file format', 'unsupported image', 'malformed request', 'unknown parameter',
        'unsupported parameter', 'file too large', 'file is too large', 'validation error for',
        'validation errors for', 'missing required param', 'missing required argument',
        'is a required property', 'is a required field', 'invalid parameter', 'invalid parameters',
        'parameter values were invalid', 'invalid integer', 'invalid date', 'invalid email',
        'invalid phone number', 'invalid recipient', 'string too long', 'string is too long',
        'document too large', 'message too large', 'message is too long', 'body too large',
        'image is too large', 'exceeds the maximum length', 'exceeds maximum length',
        'exceeds * maximum size', 'exceeds * maximum file size', 'unsupported format',
        'unsupported content type', 'invalid file format', 'unsupported value', 'invalid schema',
        'file is corrupted', 'file is not a zip file'])
$$;
