-- The built-in rules for a schema or resource that lags behind the code. The next migration or deploy fixes such an
-- error, so it is never permanent. mend._index_rules in 2_errors/classify.sql collects the rows, and explains their
-- columns.

create or replace function mend._rules_schemas()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    -- These quote a name, whose words must not be read as the cause.
    ('SQLSTATE', 'overrides', 'unknown', array[
        '#3F000', '#42702', '#42703', '#42725', '#42804', '#42809', '#42883', '#42P01', '#42P10', '#42S02',
        '#42S22', '#55P04']),
    -- 42704 is a missing type, index or constraint, but also a mistyped setting, which its message makes permanent.
    ('SQLSTATE', 'names', 'unknown', array['#3D000', '#42704']),
    ('PostgreSQL', 'overrides', 'unknown', array[
        'column * does not exist', 'relation * does not exist', 'function * does not exist',
        'procedure * does not exist', 'schema * does not exist', 'type does not exist',
        'table does not exist', 'operator does not exist', 'no function matches', 'undefined_column',
        'undefined_table', 'undefined_function', 'invalid_schema_name', 'datatype_mismatch',
        'but expression is of type', 'column reference * is ambiguous', 'ambiguous_column',
        'no unique or exclusion constraint', 'missing FROM-clause entry', 'invalid input value for enum',
        'no partition of relation']),
    ('PostgreSQL', 'names', 'unknown', array[
        'undefined_object', 'invalid_catalog_name', 'has not been populated']),
    ('PostgreSQL', 'hints', 'unknown', array[
        'type * does not exist', 'table * does not exist', 'database * does not exist']),
    ('MySQL', 'overrides', 'unknown', array[
        'unknown column', 'table * doesn''t exist', 'unknown database', 'doesn''t have a default value',
        'column count doesn''t match', 'ER_BAD_FIELD_ERROR', 'ER_NO_SUCH_TABLE', 'ER_SP_DOES_NOT_EXIST']),
    ('MySQL', 'names', 'unknown', array['#1054', '#1146', '#1305']),
    ('SQLite', 'overrides', 'unknown', array[
        'no such table', 'no such column', 'no such function', 'has no column named']),
    ('SQL Server', 'overrides', 'unknown', array[
        'invalid column name', 'invalid object name', 'could not find stored procedure',
        'has too many arguments specified']),
    ('Oracle', 'overrides', 'unknown', array[
        'ORA-00904', 'ORA-00942', 'ORA-02289', 'ORA-04063', 'ORA-14400', 'PLS-00201', 'PLS-00306']),
    ('ClickHouse', 'overrides', 'unknown', array[
        'UNKNOWN_TABLE', 'UNKNOWN_IDENTIFIER', 'NO_SUCH_COLUMN_IN_TABLE']),
    ('Snowflake', 'overrides', 'unknown', array[
        'does not exist or not authorized', 'compilation error * invalid identifier']),
    ('Cassandra', 'overrides', 'unknown', array['unconfigured table', 'undefined column name']),
    ('BigQuery', 'overrides', 'unknown', array[
        'Not found: Table', 'Not found: Dataset', 'Unrecognized name', 'no such field']),
    ('Elasticsearch', 'overrides', 'unknown', array[
        'index_not_found_exception', 'strict_dynamic_mapping_exception']),
    ('PostgREST', 'overrides', 'unknown', array[
        'could not find * in the schema cache', 'PGRST200', 'PGRST202', 'PGRST204', 'PGRST205']),
    ('Prisma', 'overrides', 'unknown', array['P2021', 'P2022', 'does not exist in the current database']),
    ('Rails', 'overrides', 'unknown', array[
        'PendingMigrationError', 'UnknownAttributeError', 'MissingAttributeError']),
    ('GraphQL', 'names', 'unknown', array['cannot query field']),
    ('AWS', 'suggests', 'unknown', array[
        'NoSuchBucket', 'specified bucket does not exist', 'NonExistentQueue', 'QueueDoesNotExist',
        'specified queue does not exist', 'requested resource not found: Table',
        'ResourceNotFoundException * requested resource not found',
        'requested resource not found * ResourceNotFoundException', 'non-existent table',
        'TableNotFoundException', 'table does not have the specified index', 'function not found',
        'TemplateDoesNotExist', 'StateMachineDoesNotExist']),
    ('Azure', 'suggests', 'unknown', array['ContainerNotFound', 'QueueNotFound'])
$$;
