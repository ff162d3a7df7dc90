-- The built-in rules for the error codes and messages of widely used APIs. mend._index_rules in 2_errors/classify.sql
-- collects the rows, and explains their columns.

create or replace function mend._rules_services()
returns table (source text, weight text, class text, phrases text[])
language sql immutable parallel safe
as $$
    values
    ('OpenAI', 'names', 'quota', array[
        'insufficient_quota', 'exceeded your current quota', 'billing_hard_limit_reached',
        'billing_not_active', 'billing hard limit', 'credit_balance_exhausted',
        'account is not active * billing', 'organization_spend_limit_exceeded']),
    ('OpenAI', 'overrides', 'quota', array['on requests per day', 'on tokens per day']),
    ('OpenAI', 'names', 'rate_limited', array['RateLimitError', 'rate_limit_exceeded', 'tokens per min']),
    -- One request above the whole limit never fits, however long it waits.
    ('OpenAI', 'overrides', 'permanent', array['request too large for * tokens per']),
    ('OpenAI', 'names', 'auth', array[
        'invalid_api_key', 'incorrect API key', 'AuthenticationError', 'PermissionDeniedError',
        'account_deactivated', 'invalid_organization', 'unsupported_country_region_territory',
        'must be a member of an organization', 'territory not supported', 'ip_not_authorized',
        'organization must be verified', 'organization has been disabled', 'no such organization',
        'mismatched_organization', 'not allowed for this project']),
    ('OpenAI', 'names', 'transient', array[
        'APIConnectionError', 'server had an error', 'server_is_overloaded', 'service_unavailable_error']),
    ('OpenAI', 'suggests', 'transient', array['server_error']),
    ('OpenAI', 'names', 'permanent', array[
        'context_length_exceeded', 'maximum context length', 'exceeds the context window',
        'content_policy_violation', 'content_filter', 'string_above_max_length', 'invalid_image_format',
        'content management policy', 'rejected * safety system', 'reduce the length of the messages',
        'does not exist or you do not have access', 'moderation_blocked', 'array_above_max_length',
        'max number of inputs', 'image_content_policy_violation', 'image_too_large', 'image_file_too_large',
        'image_parse_error', 'invalid_base64_image']),
    ('OpenAI', 'hints', 'permanent', array['invalid_request_error', 'model_not_found']),
    -- These come as a 429, though the caller is within its limits.
    ('OpenAI', 'overrides', 'transient', array[
        'engine is currently overloaded', 'model is currently overloaded']),
    ('OpenAI', 'names', 'timeout', array['vector_store_timeout']),
    ('OpenAI', 'suggests', 'unknown', array['failed_to_download_image', 'error while downloading']),
    -- Error types are checked against those of the Python SDK.
    ('Anthropic', 'names', 'quota', array['credit balance is too low', 'billing_error', 'API usage limits']),
    ('Anthropic', 'names', 'auth', array['permission_error', 'invalid x-api-key']),
    ('Anthropic', 'names', 'transient', array['overloaded_error']),
    ('Anthropic', 'names', 'permanent', array[
        'prompt is too long', 'request_too_large', 'exceed context limit', 'blocked by content filtering',
        'content blocks must be non-empty', 'roles must alternate', 'tool_use ids were found without',
        'image exceeds * maximum', 'image dimensions exceed']),
    ('Anthropic', 'hints', 'transient', array['type api_error']),
    ('Anthropic', 'hints', 'permanent', array['type not_found_error']),
    ('OAuth', 'names', 'auth', array[
        'invalid_grant', 'invalid_client', 'invalid_token', 'unauthorized_client', 'insufficient_scope',
        'invalid_scope']),
    -- Error codes, but not decline codes, are checked against the list in the Python SDK.
    -- Stripe sends 402 for the customer's card, not for the caller's account, and 429 for a locked object.
    ('Stripe', 'overrides', 'transient', array[
        'lock_timeout * object', 'processing_error', 'issuer_not_available', 'try_again_later',
        'idempotency_key_in_use', 'error occurred while processing your card',
        'object cannot be accessed right now', 'another in-progress request', 'errorcode lock_timeout',
        'code lock_timeout', 'reenter_transaction', 'approve_with_id']),
    ('Stripe', 'names', 'permanent', array[
        'card_declined', 'card was declined', 'expired_card', 'card has expired', 'incorrect_cvc',
        'incorrect_number', 'invalid_cvc', 'card has insufficient funds', 'card number is incorrect',
        'security code is incorrect', 'charge_already_refunded', 'already been refunded', 'amount_too_small',
        'amount_too_large', 'resource_missing', 'parameter_missing', 'parameter_unknown', 'no such customer',
        'no such charge', 'no such payment_intent', 'no such price', 'no such subscription',
        'no such invoice', 'idempotency_error', 'keys for idempotent requests', 'card * insufficient_funds',
        'stolen_card', 'lost_card', 'do_not_honor', 'invalid_expiry_month', 'invalid_expiry_year',
        'amount must be at least', 'no such payment_method', 'no such PaymentMethod', 'no such product',
        'no such plan', 'no such coupon', 'no such token', 'card does not support', 'card_not_supported',
        'incorrect_zip', 'incorrect_address', 'invalid_card_type', 'bank_account_declined',
        'bank_account_unusable', 'charge_already_captured', 'already been captured', 'charge_disputed',
        'charge_expired_for_capture', 'charge_not_refundable', 'coupon_expired', 'email_invalid',
        'invalid_charge_amount', 'invoice_not_editable', 'parameter_invalid_empty',
        'parameter_invalid_integer', 'parameters_exclusive', 'payment_intent_authentication_failure',
        'postal_code_invalid', 'resource_already_exists', 'routing_number_invalid', 'tax_id_invalid',
        'token_already_used', 'CardError', 'StripeCardError', 'CardException', 'generic_decline',
        'call_issuer', 'pickup_card', 'restricted_card', 'merchant_blacklist', 'transaction_not_allowed',
        'stop_payment_order', 'revocation_of_authorization', 'revocation_of_all_authorizations',
        'new_account_information_available', 'do_not_try_again', 'incorrect_pin', 'incorrect_postal_code',
        'expired_payment_method', 'payment_method_provider_decline', 'payment_method_customer_decline',
        'debit_not_authorized', 'payment_intent_payment_attempt_failed', 'setup_attempt_failed',
        'setup_intent_authentication_failure', 'invoice_payment_intent_requires_action',
        'authentication_required * http 402']),
    ('Stripe', 'overrides', 'permanent', array[
        'card was declined * requires authentication', 'CardError * authentication_required']),
    ('Stripe', 'names', 'auth', array[
        'api_key_expired', 'platform_api_key_expired', 'secret_key_required', 'testmode_charges_only',
        'livemode_mismatch', 'a similar object exists in * mode', 'provided key * does not have']),
    ('Stripe', 'names', 'rate_limited', array['rate_limit']),
    ('Stripe', 'names', 'quota', array['balance_insufficient', 'insufficient funds in your Stripe account']),
    ('Stripe', 'names', 'timeout', array[
        'payment_method_provider_timeout', 'terminal_reader_timeout',
        'forwarding_api_upstream_connection_timeout']),
    ('Stripe', 'names', 'transient', array[
        'payment_method_not_available', 'token_in_use', 'terminal_reader_busy', 'terminal_reader_offline',
        'payout_reconciliation_not_ready', 'forwarding_api_retryable_upstream_error',
        'forwarding_api_upstream_connection_error', 'three_d_secure_authentication_upstream_error']),
    -- One card's limit, which passes, or a setting of the account, which a person can change.
    ('Stripe', 'names', 'unknown', array[
        'card_decline_rate_limit_exceeded', 'payment_intent_rate_limit_exceeded', 'card_velocity_exceeded',
        'withdrawal_count_limit_exceeded', 'capability_not_active', 'payment_method_unactivated',
        'stripe_tax_inactive', 'payouts_not_allowed', 'transfers_not_allowed', 'bank_account_unverified',
        'tls_version_unsupported']),
    -- Checked against the REST API's troubleshooting page.
    ('GitHub', 'names', 'rate_limited', array[
        'abuse detection', 'RateLimitExceededException', 'submitted too quickly']),
    ('GitHub', 'names', 'auth', array[
        'bad credentials', 'resource not accessible by', 'requires authentication', 'SAML enforcement',
        'OAuth App access restrictions', 'IP allow list', 'refusing to allow * to create or update',
        'claim * is too far in the future']),
    ('GitHub', 'hints', 'permanent', array[
        'Not Found * documentation_url', 'Not Found - https', 'problems parsing JSON']),
    ('GitHub', 'names', 'transient', array[
        'base branch was modified', 'went wrong while executing your query', 'merge already in progress']),
    -- A 405 or 422 that speaks of the present state and not of the request.
    ('GitHub', 'hints', 'unknown', array['not mergeable', 'required status check', 'has been spammed']),
    ('Slack', 'names', 'rate_limited', array['ratelimited']),
    ('Slack', 'names', 'auth', array[
        'invalid_auth', 'not_authed', 'token_revoked', 'token_expired', 'account_inactive', 'missing_scope',
        'no_permission', 'not_allowed_token_type', 'org_login_required', 'ekm_access_denied']),
    ('Slack', 'names', 'permanent', array[
        'channel_not_found', 'is_archived', 'msg_too_long', 'invalid_blocks', 'no_text',
        'too_many_attachments']),
    ('Slack', 'names', 'transient', array['team_added_to_org', 'error fatal_error', 'errorcode fatal_error']),
    ('Twilio', 'names', 'permanent', array[
        'not a valid phone number', 'invalid ''To'' phone number', 'unsubscribed recipient']),
    ('Twilio', 'suggests', 'permanent', array['#21211', '#21610', '#21614']),
    ('Twilio', 'names', 'rate_limited', array[
        '#20429', '#21611', '#63018', 'maximum number of queued messages']),
    ('Twilio', 'names', 'auth', array['#20003']),
    ('Telegram', 'names', 'permanent', array['bot was blocked by the user', 'chat not found']),
    ('Salesforce', 'overrides', 'quota', array['TotalRequests limit exceeded']),
    ('Salesforce', 'names', 'transient', array['UNABLE_TO_LOCK_ROW']),
    ('Salesforce', 'names', 'auth', array['INVALID_SESSION_ID']),
    ('Vercel', 'names', 'timeout', array['FUNCTION_INVOCATION_TIMEOUT'])
$$;
