-- The built-in rules for the error codes and messages of AWS, Google and Azure. mend._index_rules in
-- 2_errors/classify.sql collects the rows, and explains their columns.

create or replace function mend._rules_clouds()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    -- Checked against botocore's retry lists and retryable error shapes, and the Go SDK's retry lists.
    -- ValidationException is marked retryable by one service only, and stays permanent.
    ('AWS', 'names', 'rate_limited', array[
        'ThrottlingException', 'ThrottledException', 'RequestThrottled', 'RequestThrottledException',
        'TooManyRequestsException', 'ProvisionedThroughputExceededException', 'RequestLimitExceeded',
        'BandwidthLimitExceeded', 'EC2ThrottledException', 'SlowDown', 'rate exceeded',
        'reduce your request rate', 'provisioned throughput * exceeded', 'throughput exceeds',
        'too many tokens * wait', 'ThrottledRequestException', 'TooManyRequestException', 'ThrottlingError',
        'ProvisionedThroughputExceeded', 'KMSThrottlingException', 'KMSThrottling', 'KmsThrottled']),
    ('AWS', 'suggests', 'rate_limited', array['LimitExceededException']),
    ('AWS', 'names', 'quota', array[
        'ServiceQuotaExceededException', 'VcpuLimitExceeded', 'InstanceLimitExceeded', 'TooManyBuckets',
        'AddressLimitExceeded', 'VpcLimitExceeded', 'CodeStorageExceededException']),
    ('AWS', 'names', 'auth', array[
        'AccessDenied', 'AccessDeniedException', 'ExpiredToken', 'ExpiredTokenException',
        'InvalidAccessKeyId', 'InvalidClientTokenId', 'InvalidSignatureException', 'SignatureDoesNotMatch',
        'UnrecognizedClientException', 'UnauthorizedOperation', 'AuthFailure', 'MissingAuthenticationToken',
        'NoCredentialsError', 'CredentialsProviderError', 'unable to locate credentials',
        'security token included', 'access key id * does not exist', 'signature we calculated',
        'request has expired', 'NotAuthorizedException', 'RequestExpired', 'TokenRefreshRequired',
        'IncompleteSignature', 'OptInRequired', 'InvalidIdentityToken', 'KMSAccessDenied',
        'KMSAccessDeniedException', 'InvalidSecurity', 'AuthorizationError']),
    ('AWS', 'names', 'timeout', array[
        'RequestTimeout', 'RequestTimeoutException', 'task timed out after', 'not read from or written to',
        'ModelTimeoutException', 'ClientTimeoutException', 'ExecutionTimeoutException',
        'GatewayTimedOutException', 'QueryTimeoutException', 'StatementTimeoutException',
        'DependencyTimeoutException']),
    ('AWS', 'names', 'transient', array[
        'InternalFailure', 'InternalServerException', 'ServiceUnavailableException',
        'PriorRequestNotComplete', 'TransactionInProgressException', 'TransactionConflictException',
        'InsufficientInstanceCapacity', 'ModelNotReadyException', 'EndpointConnectionError',
        'OperationAborted', 'IDPCommunicationError', 'RequestTimeTooSkewed', 'ResourceConflictException',
        'TransactionConflict', 'InvalidInstanceID.NotFound', 'IncorrectInstanceState',
        'ConcurrentModificationException', 'ResourceNotReadyException', 'cannot be assumed by Lambda',
        'QueueDeletedRecently', 'BadDigest', 'IncompleteBody', 'ReplicatedWriteConflictException',
        'RetryableConflictException', 'DirectoryUnavailableException', 'SchemaRegistryUnavailableException',
        'InsufficientCapacityException', 'InternalServiceErrorException', 'InternalServiceError',
        'InternalServiceException', 'InternalErrorException', 'InternalFailureException',
        'KMSInternalException', 'KeyUnavailableException', 'DatabaseResumingException',
        'DatabaseUnavailableException', 'ConcurrentModification', 'ConcurrentAccess', 'PurgeQueueInProgress',
        'StaleTag', 'ModelStreamErrorException', 'WAFOptimisticLockException',
        'WAFUnavailableEntityException', 'FinalizingOrganizationException', 'DataRepositoryTaskExecuting',
        'ActiveWaitingRequestsExceededException']),
    ('AWS', 'suggests', 'permanent', array[
        'NoSuchKey', 'NoSuchVersion', 'NoSuchUpload', 'EntityTooLarge', 'EntityTooSmall', 'InvalidBucketName',
        'KeyTooLongError', 'MalformedXML', 'specified key does not exist', 'item size has exceeded',
        'input is too long', 'RequestEntityTooLargeException', 'exceeds the maximum allowed size']),
    ('AWS', 'hints', 'permanent', array[
        'ValidationException', 'InvalidParameterValue', 'InvalidParameterValueException',
        'InvalidParameterException', 'MissingParameter', 'ConditionalCheckFailedException',
        'ResourceNotFoundException', 'MessageRejected', 'InvalidRange', 'InvalidPart', 'InvalidDigest',
        'InvalidRequestContentException', 'ParamValidationError', 'SerializationException']),
    -- A 400 or 404 that speaks of the present state and not of the request.
    ('AWS', 'suggests', 'unknown', array[
        'ConflictException', 'ResourceInUseException', 'TableInUseException', 'OverLimit',
        'InvalidResourceStateException', 'KMSDisabled', 'KMSDisabledException', 'KMSInvalidStateException',
        'SendingPausedException', 'AccountSendingPausedException', 'MailFromDomainNotVerifiedException',
        'ExpiredIteratorException', 'BulkLoadIdNotFoundException']),
    -- Retryable as the code of one service, but not as the exception type of other libraries.
    ('AWS', 'suggests', 'unknown', array[
        'errorcode ConstraintViolationException', 'errorcode S3Exception',
        'errorcode UnprocessableEntityException', 'errorcode RangeNotSatisfiableException']),
    -- BigQuery's reasons are checked against the lists of its Python client.
    -- Google calls every limit a quota. Those that refill within minutes are rate limits.
    ('Google', 'overrides', 'rate_limited', array[
        'quota * per minute', 'quota * per second', 'quota * per 100 seconds', 'quota *PerMinute*',
        'quota * rateLimitExceeded', 'exceeded rate limits', 'quota * per min', 'quota * concurrent']),
    ('Google', 'overrides', 'quota', array['quota * per day', 'dailyLimitExceeded', 'quota *PerDay*']),
    ('Google', 'names', 'rate_limited', array[
        'userRateLimitExceeded', 'sharingRateLimitExceeded', 'jobRateLimitExceeded',
        'concurrentLimitExceeded', 'servingLimitExceeded']),
    ('Google', 'names', 'quota', array[
        'quotaExceeded', 'storageQuotaExceeded', 'BILLING_DISABLED', 'billingNotEnabled',
        'billing account * disabled', 'billing to be enabled', 'RESOURCE_QUOTA_EXCEEDED',
        'uploadLimitExceeded', 'billing has not been enabled', 'enable billing']),
    ('Google', 'names', 'auth', array[
        'API_KEY_INVALID', 'API key not valid', 'DefaultCredentialsError', 'RefreshError',
        'insufficientPermissions', 'accessNotConfigured', 'ACCESS_TOKEN_SCOPE_INSUFFICIENT',
        'insufficient authentication scopes', 'does not have permission', 'SERVICE_DISABLED',
        'has not been used in project', 'default credentials', 'API_KEY_SERVICE_BLOCKED',
        'API_KEY_HTTP_REFERRER_BLOCKED', 'API_KEY_IP_ADDRESS_BLOCKED', 'USER_PROJECT_DENIED',
        'CONSUMER_SUSPENDED', 'CONSUMER_INVALID', 'ACCESS_TOKEN_EXPIRED', 'ACCESS_TOKEN_TYPE_UNSUPPORTED',
        'ACCOUNT_STATE_INVALID', 'CREDENTIALS_MISSING', 'USER_BLOCKED_BY_ADMIN', 'SECURITY_POLICY_VIOLATED',
        'GCP_SUSPENDED', 'keyInvalid', 'keyExpired', 'location is not supported', 'unregistered callers',
        'invalid_rapt']),
    ('Google', 'names', 'transient', array[
        'backendError', 'too much contention', 'jobBackendError', 'jobInternalError', 'tableUnavailable',
        'resourceNotReady', 'retrying * may solve', 'ZONE_RESOURCE_POOL_EXHAUSTED',
        'does not have enough resources available', 'no available instance']),
    ('Google', 'names', 'permanent', array[
        'token count * exceeds the maximum', 'invalidQuery', 'request payload size exceeds',
        'exportSizeLimitExceeded', 'too large to be exported', 'responseTooLarge', 'fileNotDownloadable',
        'fileNotExportable']),
    -- BigQuery sends these as a 400, and they pass with time.
    ('Google', 'hints', 'unknown', array['resourceInUse', 'streaming buffer']),
    -- A limit of one query, file or folder, and not of the account or its rights.
    ('Google', 'names', 'unknown', array[
        'billingTierLimitExceeded', 'resourcesExceeded', 'resources exceeded during query execution',
        'reason blocked', 'errorcode blocked', 'downloadQuotaExceeded', 'numChildrenInNonRootLimitExceeded',
        'teamDriveFileLimitExceeded']),
    -- Storage codes are checked against azure-storage-blob's StorageErrorCode.
    ('Azure', 'names', 'rate_limited', array[
        'ServerBusy', 'request rate is large', 'call rate limit', 'SnapshotOperationRateExceeded']),
    ('Azure', 'names', 'auth', array[
        'AuthorizationFailed', 'AuthorizationPermissionMismatch', 'AuthenticationFailed',
        'InvalidAuthenticationToken', 'ClientAuthenticationError', 'AADSTS50076', 'AADSTS50126',
        'AADSTS50173', 'AADSTS65001', 'AADSTS700016', 'AADSTS700082', 'AADSTS7000215', 'AADSTS7000222',
        'AuthorizationFailure', 'InvalidAuthenticationInfo', 'NoAuthenticationInformation',
        'InsufficientAccountPermissions', 'AccountIsDisabled']),
    ('Azure', 'suggests', 'permanent', array['BlobNotFound']),
    ('Azure', 'names', 'timeout', array['OperationTimedOut']),
    ('Azure', 'names', 'transient', array[
        'Md5Mismatch', 'AccountBeingCreated', 'BlobBeingRehydrated', 'ContainerBeingDeleted',
        'QueueBeingDeleted', 'PendingCopyOperation', 'LeaseAlreadyPresent']),
    -- A 400 that two uploads of one blob cause.
    ('Azure', 'suggests', 'unknown', array['InvalidBlockList', 'InvalidBlobOrBlock'])
$$;
