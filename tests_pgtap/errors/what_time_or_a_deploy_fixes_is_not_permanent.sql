begin;
select plan(38);

create temporary table sample (class text, message text, code text, http_status integer);
insert into sample values
('unknown', 'column "tier" does not exist', '42703', null),
('unknown', 'column does not exist', null, null),
('unknown', 'column o.rate_limit does not exist', null, null),
('unknown', 'relation does not exist', null, 400),
('unknown', 'function throttled(integer) does not exist', null, null),
('unknown', 'schema "billing" does not exist', '3F000', null),
('unknown', 'type "tier" does not exist', '42704', null),
('unknown', 'type does not exist, in deadlock check', '42704', null),
('unknown', 'invalid input value for enum tier: "gold"', '22P02', null),
('unknown', 'no partition of relation "events" found for row', '23514', null),
('unknown', 'column "tier" is of type text but expression is of type integer', '42804', null),
('unknown', 'Spalte existiert nicht', '42703', null),
('unknown', 'Unknown column ''quota_exceeded'' in ''field list''', '42S22', null),
('unknown', 'Table ''shop.tiers'' doesn''t exist', null, 400),
('unknown', 'FUNCTION shop.price does not exist', '42000', null),
('unknown', 'no such column: rate_limit', null, null),
('unknown', 'Invalid object name ''tiers''.', null, 400),
('unknown', 'ORA-00942: table or view does not exist', null, 400),
('unknown', 'Could not find the ''tier'' column of ''plans'' in the schema cache', 'PGRST204', 400),
('unknown', 'Unrecognized name: tier at [1:8]', 'invalidQuery', 400),
('unknown', 'no such index [orders]', 'index_not_found_exception', 404),
('unknown', 'Requested resource not found', 'ResourceNotFoundException', 400),
('unknown', 'The specified bucket does not exist', 'NoSuchBucket', 404),
('transient', 'cached plan must not change result type', '0A000', null),
('transient', 'database is not accepting commands to avoid wraparound data loss', '54000', null),
('transient', 'violates unique constraint. Key (typname, typnamespace)=(t, 2200) already exists.', '23505', null),
('rate_limited', null, 'KMSThrottlingException', 400),
('transient', null, 'ReplicatedWriteConflictException', 400),
('transient', null, 'DatabaseResumingException', 400),
('transient', null, 'InsufficientCapacityException', 400),
('timeout', null, 'QueryTimeoutException', 400),
('unknown', null, 'UnprocessableEntityException', 422),
('unknown', null, 'ConflictException', 400),
('transient', null, 'Md5Mismatch', 400),
('rate_limited', null, '21611', 400),
-- Neither time nor a migration helps these.
('permanent', 'unrecognized configuration parameter "lock_timout"', '42704', null),
('permanent', 'syntax error at or near "form"', '42601', null),
('permanent', null, 'ValidationException', 400);

select is(coalesce(rule.class, 'unknown'), sample.class, concat_ws(' ', message, code, http_status))
from sample, mend._builtin_rule(message, null, code, http_status) as rule;

select * from finish();
rollback;
