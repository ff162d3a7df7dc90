-- The built-in rules for databases other than PostgreSQL, and for caches and brokers. mend._index_rules in
-- 2_errors/classify.sql collects the rows, and explains their columns.

create or replace function mend._rules_databases()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    ('MySQL', 'names', 'transient', array[
        'deadlock found', 'server has gone away', 'lost connection to', 'can''t connect to',
        'too many connections', 'communications link failure', 'ER_LOCK_DEADLOCK', 'ER_CON_COUNT_ERROR',
        'PROTOCOL_CONNECTION_LOST', 'running with the read-only option', '#1040', '#1213', '#2002', '#2003',
        '#2006', '#2013', 'max_user_connections', 'ER_TOO_MANY_USER_CONNECTIONS', 'ER_USER_LIMIT_REACHED',
        'has exceeded the * resource current value', 'server shutdown in progress',
        'table definition has changed', 'needs to be re-prepared', 'WSREP has not yet prepared',
        'reading communication packets', '#1053', '#1203', '#1226', '#1412']),
    ('MySQL', 'names', 'timeout', array[
        'lock wait timeout', 'ER_LOCK_WAIT_TIMEOUT', 'maximum statement execution time exceeded', '#1205']),
    ('MySQL', 'names', 'permanent', array[
        'duplicate entry * for key', 'ER_DUP_ENTRY', 'data too long for column',
        'out of range value for column', 'a foreign key constraint fails', 'error in your SQL syntax',
        'column * cannot be null', 'incorrect * value * for column', 'data truncated for column']),
    ('SQLite', 'names', 'transient', array[
        'database is locked', 'database table is locked', 'SQLITE_BUSY', 'database or disk is full']),
    ('SQLite', 'names', 'permanent', array[
        'UNIQUE constraint failed', 'NOT NULL constraint failed', 'CHECK constraint failed',
        'FOREIGN KEY constraint failed']),
    -- Checked against the transient numbers of Microsoft.Data.SqlClient.
    ('SQL Server', 'names', 'transient', array[
        'is not currently available', 'transport-level error', 'cannot obtain a LOCK resource',
        'service is currently busy', 'service has encountered an error processing',
        'not enough resources to process request', 'operations in progress for subscription',
        'limit for the database is * has been reached', 'currently too busy',
        'login to read-secondary failed', 'error occurred during the login process', '#1204', '#4221',
        '#10928', '#10929', '#40143', '#40197', '#40501', '#40540', '#40613', '#42108', '#42109', '#49918',
        '#49919', '#49920']),
    ('SQL Server', 'names', 'permanent', array[
        'binary data would be truncated', 'cannot insert duplicate key', 'cannot insert the value NULL',
        'conversion failed when converting', 'statement conflicted with the * constraint',
        'arithmetic overflow error', 'incorrect syntax near']),
    ('SQL Server', 'names', 'timeout', array['lock request time out', '#1222']),
    -- Its 1205 is not MySQL's, and during a failover its 4060 says that the login failed.
    ('SQL Server', 'overrides', 'transient', array[
        'deadlock victim', 'cannot open database * requested by the login']),
    -- Checked against python-oracledb's recoverable and closed-connection codes.
    ('Oracle', 'names', 'transient', array[
        'ORA-00054', 'ORA-00060', 'ORA-03113', 'ORA-03114', 'ORA-08177', 'ORA-12514', 'ORA-12516',
        'ORA-12541', 'ORA-00018', 'ORA-00020', 'ORA-00028', 'ORA-00376', 'ORA-01012', 'ORA-01033',
        'ORA-01034', 'ORA-01089', 'ORA-01090', 'ORA-01092', 'ORA-01115', 'ORA-01555', 'ORA-02396',
        'ORA-03135', 'ORA-04068', 'ORA-12519', 'ORA-12520', 'ORA-12528', 'ORA-12537', 'ORA-12547',
        'ORA-12570', 'ORA-12571', 'ORA-12757', 'DPY-4011']),
    ('Oracle', 'names', 'auth', array['ORA-01017', 'ORA-01031', 'ORA-28000', 'ORA-28001']),
    ('Oracle', 'names', 'permanent', array['ORA-00001', 'ORA-01400', 'ORA-01722', 'ORA-02291', 'ORA-12899']),
    ('Oracle', 'names', 'timeout', array['ORA-12170', 'ORA-30006']),
    -- Checked against PyMongo's retryable codes.
    ('MongoDB', 'names', 'transient', array[
        'NotWritablePrimary', 'not primary', 'WriteConflict', 'TransientTransactionError', 'AutoReconnect',
        'MongoNetworkError', 'PrimarySteppedDown', 'NotPrimaryError', 'NotPrimaryNoSecondaryOk',
        'NotPrimaryOrSecondary', 'InterruptedAtShutdown', 'InterruptedDueToReplStateChange',
        'ShutdownInProgress', 'HostUnreachable', 'HostNotFound', 'ReadConcernMajorityNotAvailableYet',
        'RetryableWriteError', 'UnknownTransactionCommitResult', 'MongoServerSelectionError', '#10107',
        '#11600', '#11602', '#13435', '#13436']),
    ('MongoDB', 'names', 'permanent', array[
        'E11000', 'DuplicateKeyError', 'document failed validation', 'DocumentTooLarge',
        'BSONObjectTooLarge']),
    ('MongoDB', 'names', 'timeout', array['NetworkTimeout', 'ExceededTimeLimit', 'MaxTimeMSExpired']),
    -- Checked against the replies that redis-py knows. It drops their first word from the message.
    ('Redis', 'names', 'transient', array[
        'loading the dataset in memory', 'read only replica', 'CLUSTERDOWN', 'MASTERDOWN', 'TRYAGAIN',
        'MISCONF', 'max number of clients reached', 'Redis is busy', 'command not allowed when used memory',
        'BusyLoadingError', 'ClusterDownError', 'MasterDownError', 'TryAgainError', 'NOSCRIPT',
        'NoScriptError']),
    ('Redis', 'names', 'auth', array['NOAUTH', 'WRONGPASS', 'NOPERM']),
    ('Redis', 'names', 'permanent', array['WRONGTYPE']),
    ('Redis', 'overrides', 'quota', array['max requests limit exceeded']),
    -- Checked against the protocol errors that kafka-python marks retriable.
    ('Kafka', 'names', 'transient', array[
        'LEADER_NOT_AVAILABLE', 'NOT_LEADER_OR_FOLLOWER', 'NotLeaderForPartitionError',
        'NotLeaderOrFollowerException', 'NoBrokersAvailable', 'NOT_ENOUGH_REPLICAS',
        'NotEnoughReplicasException', 'REBALANCE_IN_PROGRESS', 'broker transport failure',
        'NOT_LEADER_FOR_PARTITION', 'NOT_ENOUGH_REPLICAS_AFTER_APPEND', 'NOT_CONTROLLER', 'NOT_COORDINATOR',
        'COORDINATOR_NOT_AVAILABLE', 'COORDINATOR_LOAD_IN_PROGRESS', 'CONCURRENT_TRANSACTIONS',
        'KAFKA_STORAGE_ERROR', 'NETWORK_EXCEPTION', 'REPLICA_NOT_AVAILABLE', 'OFFSET_NOT_AVAILABLE',
        'FENCED_LEADER_EPOCH', 'UNKNOWN_LEADER_EPOCH', 'UNSTABLE_OFFSET_COMMIT', 'UNKNOWN_TOPIC_ID',
        'UNKNOWN_TOPIC_OR_PARTITION', 'UnknownTopicOrPartitionError', 'UnknownTopicOrPartitionException',
        'does not host this topic-partition', 'KafkaConnectionError']),
    ('Kafka', 'names', 'auth', array[
        'TopicAuthorizationException', 'TOPIC_AUTHORIZATION_FAILED', 'SaslAuthenticationException']),
    ('Kafka', 'names', 'permanent', array[
        'RecordTooLargeException', 'MessageSizeTooLargeError', 'MESSAGE_TOO_LARGE']),
    ('Kafka', 'names', 'timeout', array['REQUEST_TIMED_OUT']),
    ('Kafka', 'overrides', 'rate_limited', array[
        'THROTTLING_QUOTA_EXCEEDED', 'ThrottlingQuotaExceededException', 'ThrottlingQuotaExceededError',
        'throttling quota']),
    ('RabbitMQ', 'names', 'transient', array['CONNECTION_FORCED', 'AMQPConnectionError', 'StreamLostError']),
    ('RabbitMQ', 'names', 'auth', array['ACCESS_REFUSED']),
    ('Elasticsearch', 'names', 'transient', array[
        'circuit_breaking_exception', 'unavailable_shards_exception', 'no_shard_available_action_exception',
        'version_conflict_engine_exception', 'cluster_block_exception', 'node_not_connected_exception',
        'master_not_discovered_exception', 'node_disconnected_exception', 'NoNodeAvailableException']),
    ('Elasticsearch', 'names', 'rate_limited', array['es_rejected_execution_exception']),
    ('etcd', 'names', 'transient', array['leader changed', 'no leader']),
    ('Elasticsearch', 'names', 'permanent', array['mapper_parsing_exception', 'document_parsing_exception']),
    ('pool', 'names', 'timeout', array['QueuePool limit', 'PoolTimeout']),
    ('pool', 'suggests', 'transient', array[
        'pool exhausted', 'pool is full', 'bad connection', 'connection already closed', 'conn closed',
        'can''t reach database server', 'pool has been exhausted']),
    ('ClickHouse', 'names', 'transient', array[
        'too many parts', 'TOO_MANY_PARTS', 'TOO_MANY_SIMULTANEOUS_QUERIES'])
$$;
