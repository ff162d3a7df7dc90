begin;
select plan(24);

create temporary table sample (class text, message text);
insert into sample values
('transient', 'SQLSTATE[42000] [1226] User ''web'' has exceeded the ''max_questions'' resource (current value: 90)'),
('transient', 'Error 1205: Transaction was deadlocked and has been chosen as the deadlock victim'),
('transient', 'Cannot open database "shop" requested by the login. The login failed.'),
('transient', '[42000] The service is currently busy. (40501)'),
('transient', 'ORA-01033'),
('transient', 'InterruptedDueToReplStateChange'),
('transient', 'command not allowed when used memory > ''maxmemory''.'),
('transient', '[Error 3] UnknownTopicOrPartitionError'),
('rate_limited', 'The throttling quota has been exceeded.'),
('permanent', '[42000] Incorrect syntax near ''form''.'),
('transient', '(1213, ''Deadlock found when trying to get lock; try restarting transaction'')'),
('transient', '(2006, ''MySQL server has gone away'')'),
('transient', 'sqlite3.OperationalError: database is locked'),
('transient', 'READONLY You can''t write against a read only replica.'),
('transient', 'ORA-03113: end-of-file on communication channel'),
('transient', 'Transaction (Process ID 401) has been chosen as the deadlock victim'),
('timeout', 'Error 1205 (HY000): Lock wait timeout exceeded; try restarting transaction'),
('timeout', 'HikariPool-1 - Connection is not available, request timed out after 30000ms.'),
('timeout', 'pymongo.errors.ServerSelectionTimeoutError: No replica set members match selector'),
('auth', '(1045, "Access denied for user ''web''@''10.0.0.4'' (using password: YES)")'),
('auth', 'WRONGPASS invalid username-password pair or user is disabled.'),
('permanent', 'Error 1062 (23000): Duplicate entry ''503'' for key ''PRIMARY'''),
('permanent', 'E11000 duplicate key error collection: shop.carts index: _id_ dup key: { _id: 429 }'),
('permanent', 'Data too long for column ''title'' at row 500');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
