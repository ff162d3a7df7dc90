-- An error may name a fault in order to deny it, or name a setting called timeout in order to refuse its value.
begin;
select no_plan();

select is(mend.classify(split_part(line, ' => ', 1)), split_part(line, ' => ', 2), line)
from unnest(string_to_array(btrim($$
Server is temporarily limiting requests (not your usage limit) => rate_limited
We are temporarily limiting requests, not your usage limit => rate_limited
Too many requests. This isn't a quota error. => rate_limited
HTTP 429: this is unrelated to your monthly quota => rate_limited
Service unavailable. This is not a rate limit or quota problem => transient
HTTP 503: the request does not count against your quota => transient
Invalid API key (not a timeout) => auth
Connection reset, not due to authentication => transient
Quota exceeded. This is not a rate limit => quota
You have reached your usage limit, and may not send more => quota
Request was not sent: the quota has been used => quota
timeout must be a positive number => permanent
Invalid timeout: -5 => permanent
ValueError: invalid value for read_timeout => permanent
Request timeout must be between 1 and 900 seconds => permanent
HTTP 400: connection timeout cannot be negative => permanent
OverflowError: timeout value is too large => permanent
timeout value out of range => permanent
Timeout value connect was abc, but it must be an int, float or None. => permanent
Attempted to set connect timeout to 0, but the timeout cannot be set to a value less than or equal to 0. => permanent
timeout of 9000 exceeds the maximum of 900 => permanent
timeout_ms: must be at least 1 => permanent
timeout of 5000ms exceeded => timeout
Invalid response: read timeout => timeout
Session is invalid: connection timeout => timeout
Read timeout; the timeout should be increased => timeout
Request timed out. The timeout must be at least 30 for large files => timeout
$$, e'\n'), e'\n')) as line;

select * from finish();
rollback;
