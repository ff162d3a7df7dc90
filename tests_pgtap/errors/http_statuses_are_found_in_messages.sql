begin;
select plan(28);

create temporary table sample (class text, message text);
insert into sample values
('transient', 'HTTP 503 for order 812345'),
('transient', 'upstream answered HTTP/1.1 502'),
('transient', 'unexpected status code: 500'),
('transient', 'Response status code does not indicate success: 503 (Service Unavailable).'),
('transient', 'Server returned HTTP response code: 500 for URL: https://shop.test/cart/404'),
('transient', 'received 502 from the pricing service'),
('transient', '{"statusCode":503,"body":""}'),
('transient', '<html><head><title>502 Bad Gateway</title></head></html>'),
('transient', 'upstream connect error or disconnect/reset before headers. reset reason: overflow'),
('timeout', 'Request failed with status code 504'),
('timeout', '408 Client Error: Request Timeout for url: https://shop.test/'),
('timeout', 'error code: 524'),
('rate_limited', 'the server responded with a status of 429 ()'),
('rate_limited', 'aiohttp.ClientResponseError: 429, message='''', url=''https://shop.test/x'''),
(
    'rate_limited',
    'Max retries exceeded with url: /a (Caused by ResponseError(''too many 429 error responses''))'
),
('auth', 'HTTP Error 401: Unauthorized'),
('auth', 'Client error ''403 Forbidden'' for url ''https://shop.test/throttled'''),
('auth', 'Response code 403 (Forbidden)'),
('quota', 'Request failed with status code 402'),
('permanent', 'Request failed with status code 404'),
('permanent', 'HTTP Error 410: Gone'),
('permanent', '413 Request Entity Too Large'),
('permanent', '422 Client Error: Unprocessable Entity for url: https://shop.test/try-again/503'),
('permanent', 'Client error ''400 Bad Request'' for url ''https://shop.test/?error=timeout'''),
('permanent', 'The remote server returned an error: (404) Not Found.'),
('permanent', 'HTTP 405'),
('unknown', 'HTTP 409'),
('unknown', 'HTTP 400: another operation is in progress');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
