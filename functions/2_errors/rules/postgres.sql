-- The built-in rules for PostgreSQL's SQLSTATEs, condition names and messages. Drivers use the condition names as the
-- names of their exceptions. mend._index_rules in 2_errors/classify.sql collects the rows, and explains their columns.

create or replace function mend._rules_postgres()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    -- Checked against PostgreSQL 15's errcodes.txt and the states that Npgsql calls transient.
    ('SQLSTATE', 'names', 'transient', array[
        '#08000', '#08001', '#08003', '#08004', '#08006', '#08007', '#08S01', '#25006', '#40000', '#40001',
        '#40003', '#40P01', '#53000', '#53100', '#53200', '#53300', '#55006', '#55P03', '#57P01', '#57P02',
        '#57P03', '#57P05', '#58000', '#58030', '#72000', '#53400']),
    ('SQLSTATE', 'names', 'timeout', array['#57014', '#25P03', '#25P04', '#HYT00', '#HYT01']),
    ('SQLSTATE', 'names', 'auth', array['#28000', '#28P01', '#42501']),
    -- Other vendors have five-digit codes too, so the likeliest to clash weigh less.
    ('SQLSTATE', 'names', 'permanent', array[
        '#21000', '#22000', '#22001', '#22003', '#22004', '#22005', '#23000', '#23001', '#44000', '#54000',
        '#54001']),
    ('SQLSTATE', 'overrides', 'permanent', array[
        '#0A000', '#22007', '#22008', '#22009', '#2200M', '#2200N', '#22011', '#22012', '#22015', '#22018',
        '#22019', '#2201B', '#2201E', '#2201F', '#2201W', '#2201X', '#22021', '#22022', '#22023', '#22025',
        '#22026', '#2202E', '#22030', '#22032', '#22033', '#22P01', '#22P02', '#22P03', '#22P04', '#22P05',
        '#23502', '#23503', '#23505', '#23514', '#23P01', '#2BP01', '#42601', '#42602', '#42611', '#42622',
        '#42701', '#42710', '#42712', '#42723', '#42803', '#42830', '#42846', '#428C9', '#42P02', '#42P06',
        '#42P07', '#42P08', '#42P16', '#42P18', '#42P20', '#54011', '#54023']),
    -- MySQL and ODBC also send this for missing routines, lost rights and busy servers.
    ('SQLSTATE', 'hints', 'permanent', array['#42000']),
    ('PostgreSQL', 'names', 'transient', array[
        'serialization_failure', 'deadlock_detected', 'too_many_connections', 'admin_shutdown',
        'crash_shutdown', 'cannot_connect_now', 'lock_not_available', 'read_only_sql_transaction',
        'disk_full', 'connection_failure', 'could not serialize access', 'deadlock detected',
        'too many clients', 'remaining connection slots', 'the database system is', 'terminating connection',
        'conflict with recovery', 'could not obtain lock', 'in a read-only transaction',
        'recovery is in progress', 'server closed the connection', 'could not connect to server',
        'no connection to the server', 'could not translate host name', 'SSL SYSCALL error',
        'SSL connection has been closed', 'out of shared memory', 'could not extend file',
        'tuple concurrently updated', 'snapshot too old', 'not currently accepting connections',
        'could not receive data from', 'due to concurrent update', 'connection to client lost',
        'could not send data to', 'could not resize shared memory', 'is not accepting commands',
        'configuration_limit_exceeded', 'idle_session_timeout']),
    ('PostgreSQL', 'names', 'timeout', array[
        'query_canceled', 'statement timeout', 'lock timeout', 'transaction timeout', 'timeout expired']),
    ('PostgreSQL', 'names', 'auth', array[
        'insufficient_privilege', 'invalid_password', 'password authentication failed',
        'no pg_hba.conf entry', 'no password supplied', 'permission denied for', 'must be owner of',
        'is not permitted to log in', 'FATAL: role * does not exist', 'violates row-level security']),
    -- These quote a row or a name, whose words must not be read as the cause.
    ('PostgreSQL', 'overrides', 'permanent', array[
        'violates unique constraint', 'violates not-null constraint', 'violates check constraint',
        'violates foreign key constraint', 'violates exclusion constraint', 'invalid input syntax for',
        'syntax error at or near', 'unrecognized configuration parameter', 'invalid value for parameter']),
    ('PostgreSQL', 'names', 'permanent', array[
        'unique_violation', 'not_null_violation', 'check_violation', 'foreign_key_violation',
        'exclusion_violation', 'string_data_right_truncation', 'numeric_value_out_of_range',
        'invalid_text_representation', 'invalid_datetime_format', 'datetime_field_overflow',
        'division_by_zero', 'value too long for type', 'out of range for type', 'integer out of range',
        'bigint out of range', 'smallint out of range', 'numeric field overflow', 'field value out of range',
        'timestamp out of range', 'division by zero', 'invalid byte sequence for encoding',
        'has no equivalent in encoding', 'unsupported Unicode escape', 'malformed array literal',
        'cannot cast type', 'more than one row returned by a subquery', 'cannot affect row a second time',
        'index row size * exceeds', 'stack depth limit exceeded', 'syntax error at end',
        'untranslatable_character', 'cannot contain NUL', 'invalid regular expression',
        'cannot extract elements from', 'extra data after last expected column', 'missing data for column',
        'could not determine data type', 'must appear in the GROUP BY', 'cannot insert a non-DEFAULT value',
        'too long for tsvector', 'index row requires']),
    ('PostgreSQL', 'hints', 'permanent', array['DataError', 'IntegrityError']),
    -- Two connections raced to create the same object.
    ('PostgreSQL', 'overrides', 'transient', array[
        'pg_type_typname_nsp_index', 'pg_class_relname_nsp_index', 'typname, typnamespace',
        'relname, relnamespace']),
    -- Sent as 0A000 after a migration, until the statement is prepared again.
    ('PostgreSQL', 'overrides', 'transient', array[
        'cached plan must not change', 'InvalidCachedStatementError', 'PreparedStatementCacheExpired']),
    ('PgBouncer', 'names', 'transient', array[
        'no more connections allowed', 'server conn crashed', 'server_login_retry',
        'pgbouncer cannot connect']),
    ('PgBouncer', 'names', 'timeout', array['query_wait_timeout', 'query_timeout', 'client_login_timeout'])
$$;
