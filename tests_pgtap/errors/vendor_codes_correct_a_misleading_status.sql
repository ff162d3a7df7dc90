begin;
select plan(35);

create temporary table sample (class text, message text);
insert into sample values
('permanent', 'HTTP 402: generic_decline'),
('unknown', 'HTTP 402: CardError: card_decline_rate_limit_exceeded'),
('unknown', 'HTTP 400: billingTierLimitExceeded'),
('unknown', 'HTTP 403: numChildrenInNonRootLimitExceeded'),
('auth', 'HTTP 400: InvalidAuthenticationInfo'),
('unknown', 'HTTP 400: the cluster is in the wrong state'),
('unknown', 'HTTP 422: you have reached the seat limit'),
('quota', 'HTTP 400: all minutes are used up'),
('quota', 'HTTP 429: you have reached your monthly export allowance'),
('auth', 'HTTP 400: AADSTS700082'),
('transient', '2 UNKNOWN: Stream removed'),
('permanent', 'HTTP 400: Invalid value: ''pending''. Supported values are: ''low'' and ''high'''),
('transient', 'HTTP 400: jobInternalError'),
('transient', 'HTTP 405: Base branch was modified'),
('transient', 'HTTP 422: the upload is being processed'),
('transient', 'HTTP 400: could not save, try the upload again'),
('transient', 'HTTP 429: That model is currently overloaded with other requests'),
('transient', 'HTTP 402: card_declined, decline_code reenter_transaction'),
('transient', 'HTTP 400: InvalidInstanceID.NotFound'),
('unknown', 'HTTP 400: FAILED_PRECONDITION: the query needs an index'),
('unknown', 'HTTP 405: Pull Request is not mergeable'),
('unknown', 'HTTP 400: the export is pending'),
('unknown', 'HTTP 404: the tunnel is offline'),
('quota', 'HTTP 429: credit_balance_exhausted'),
('quota', 'HTTP 400: balance_insufficient'),
('quota', 'The team has depleted its included credits'),
('auth', 'HTTP 400: User location is not supported for the API use'),
('auth', 'HTTP 404: Your organization must be verified to use this model'),
('auth', 'No such price: ''price_9''; a similar object exists in test mode'),
('auth', 'HTTP 400: CONSUMER_INVALID'),
('timeout', 'curl: (28) Failed after 9000 milliseconds'),
('permanent', 'HTTP 402: incorrect_zip'),
('permanent', 'HTTP 402: CardError: The postal code was refused'),
('permanent', 'HTTP 403: fileNotDownloadable'),
('permanent', 'messages: roles must alternate between user and assistant');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
