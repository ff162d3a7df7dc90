begin;
select plan(29);

create temporary table sample (class text, message text);
insert into sample values
('transient', 'ERROR: could not serialize access due to read/write dependencies among transactions'),
('transient', 'FATAL: sorry, too many clients already'),
('transient', 'FATAL: the database system is starting up'),
('transient', 'FATAL: terminating connection due to administrator command'),
('transient', 'cannot execute UPDATE in a read-only transaction'),
('transient', 'canceling statement due to conflict with recovery'),
('transient', 'could not obtain lock on row in relation "accounts"'),
('transient', 'SSL SYSCALL error: EOF detected'),
('transient', 'could not extend file "base/16384/2601": No space left on device'),
('transient', 'connection to server at "10.1.2.3", port 5432 failed: Connection refused'),
('transient', 'SQLSTATE[08006] [7] unbekannter Fehler'),
('transient', 'duplicate key value violates unique constraint "pg_type_typname_nsp_index"'),
('timeout', 'canceling statement due to lock timeout'),
('timeout', 'terminating connection due to idle-in-transaction timeout'),
('timeout', 'query_wait_timeout'),
('auth', 'FATAL: no pg_hba.conf entry for host "10.0.0.9", user "etl", database "shop"'),
('auth', 'permission denied for schema billing'),
('auth', 'new row violates row-level security policy for table "notes"'),
('permanent', 'null value in column "timeout" of relation "jobs" violates not-null constraint'),
('unknown', 'relation "rate_limit" does not exist'),
('unknown', 'column "quota_exceeded" does not exist'),
('permanent', 'invalid input syntax for type uuid: "connection refused"'),
('permanent', 'new row for relation "stock" violates check constraint "qty_positive"'),
('permanent', 'numeric field overflow'),
('unknown', 'operator does not exist: text = integer'),
('permanent', 'syntax error at or near "deadlock"'),
('permanent', '{"code":"23505","details":null,"message":"doppelter Wert"}'),
('unknown', 'prepared statement "s1" does not exist'),
('unknown', 'current transaction is aborted, commands ignored until end of transaction block');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
