begin;
select plan(39);

create temporary table sample (class text, message text);
insert into sample values
('quota', '429 You exceeded your current quota, please check your plan and billing details.'),
(
    'quota',
    'Quota exceeded for quota metric ''Queries'' and limit ''Queries per day'' of service ''maps'''
),
('quota', 'An error occurred (ServiceQuotaExceededException) when calling the CreateEndpoint operation'),
('quota', '403 This API method requires billing to be enabled.'),
('quota', 'You have reached your specified API usage limits. You will regain access on 2031-02-01.'),
('quota', 'REQUEST_LIMIT_EXCEEDED: TotalRequests Limit exceeded.'),
('quota', 'Error code: 402 - Insufficient credits'),
('rate_limited', '403 API rate limit exceeded for installation ID 404.'),
(
    'rate_limited',
    'An error occurred (Throttling) when calling the DescribeStacks operation: Rate exceeded'
),
('rate_limited', '403 Exceeded rate limits: too many table update operations for this table'),
(
    'rate_limited',
    '429 Quota exceeded for aiplatform.googleapis.com/generate_content_requests_per_minute_per_project'
),
('rate_limited', '429 Resource has been exhausted (e.g. check quota).'),
('rate_limited', 'The server responded with: {''ok'': False, ''error'': ''ratelimited''}'),
('rate_limited', 'Number of request tokens has exceeded your per-minute rate limit'),
('auth', 'An error occurred (AccessDenied) when calling the PutObject operation: Access Denied'),
('auth', '400 API key not valid. Please pass a valid API key.'),
('auth', 'An error occurred (ExpiredToken) when calling the GetObject operation; Status Code: 400'),
('auth', '401 {"message": "Bad credentials"}'),
(
    'auth',
    'Error code: 401 - {''error'': {''type'': ''invalid_request_error'', ''code'': ''invalid_api_key''}}'
),
('auth', 'AADSTS7000215: Invalid client secret provided.'),
('auth', 'jwt expired'),
('timeout', 'An error occurred (RequestTimeout) when calling the UploadPart operation; Status Code: 400'),
('timeout', 'Error code: 400 - Timeout while downloading https://shop.test/a.png, invalid_request_error'),
('timeout', 'Task timed out after 900.10 seconds'),
('transient', 'That model is currently overloaded with other requests.'),
('transient', 'Could not connect to the endpoint URL: "https://sqs.test/"'),
('transient', 'An error occurred while processing your card. Try again in a little bit.'),
(
    'transient',
    '429 This object cannot be accessed right now because another API request is accessing it.'
),
(
    'transient',
    '<HttpError 500 when requesting https://sheets.test/v4 returned "Internal error encountered.">'
),
('permanent', 'prompt is too long: 204290 tokens > 200000 maximum'),
('permanent', 'Request req_1: Your card has insufficient funds.'),
('permanent', 'Error 402: Your card was declined.'),
('permanent', 'An error occurred (NoSuchKey) when calling the GetObject operation'),
('permanent', 'An error occurred (ValidationException) when calling the PutItem operation: key is empty'),
('permanent', 'Validation Failed: {"resource":"Issue","code":"missing_field","field":"title"}'),
('permanent', 'Your request was rejected as a result of our safety system.'),
('permanent', '403 Forbidden: bot was blocked by the user'),
('permanent', 'Error code: 400 - Invalid value for ''timeout'': expected a number'),
('permanent', '''utf-8'' codec can''t decode byte 0xff in position 429: invalid start byte');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
