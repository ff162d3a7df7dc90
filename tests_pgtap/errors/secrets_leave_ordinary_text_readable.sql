begin;
select no_plan();

select is(mend._clean(prose, 8192), prose, prose)
from unnest(string_to_array(btrim($$
password authentication failed for user "app"
Access denied (using password: YES)
invalid password: too short
Bearer token expired
Basic authentication is not supported
WWW-Authenticate: Bearer realm="api", error="invalid_token"
Authorization failed
authorization: permission denied
Authorization: AccessDenied
invalid token: expired
could not refresh token: 401 Unauthorized
could not refresh access_token: connection refused
could not load credentials: NoCredentialsError
invalid token: ExpiredTokenException
JWT::Token::Expired
invalid cookie: expired
Key (id)=(7) already exists
duplicate key: order123
KeyError: 'signing_secret_id'
secret_name=billing secret_id=7
max_tokens=4096 prompt_tokens: 123456
columns ['password', 'email'] are missing
if token == expected:
token_count=1234567 token_type=bearer token_expires_at=2024-01-01T10:00:00Z
api_key_id=a1b2c3d4e5f6 secret_version_id=a1b2c3d4e5f6 private_key_path=/etc/tls/k8s-prod
token_endpoint=https://id.test/oauth2/token tokens: 128000 token_encoding=utf8
the token is expired, the password was incorrect, API key provided: none
Key (token_id)=(a1b2c3d4e5f6) already exists
{"name": "region", "value": "eu-west-1"}
ALTER ROLE app PASSWORD $1
jdbc:oracle:thin:@db:1521/shop
aws configure set region eu-west-1
https://shop.test:8443/users/bo@shop.test
ssh://git@git.test/a/b.git
ssh -p 2222 db
mysql -h db -P 3306 --port 3306 -p shop
tool --password-file /run/a --token --verbose
task-1234567890123456 ran out of disk-space
npm_config_registry and hf_hub_download_to_cache are not set
GET /services/billing/invoices/2024-01-01-summary-report
expected -----BEGIN PUBLIC KEY----- at line 1
$$, e'\n'), e'\n')) as prose;

select is_empty(
    $$
    select lead, id
    from generate_series(1, 5) as seed,
        translate(encode(sha256(seed::text::bytea), 'base64'), '+/=', 'xy') as letters,
        md5(seed::text) as hex,
        unnest(array[
            'cus_' || left(letters, 14), 'req_' || left(letters, 24), 'cs_test_' || letters, 'chatcmpl-' || letters,
            hex, hex::uuid::text, '01' || upper(left(letters, 24)), hex || left(hex, 8), 'sha256:' || hex || hex
        ]) as id,
        unnest(array['no such ', 'id=', 'primary_key=', 'Idempotency-Key: ', '"cache_key": "', 'Key (id)=(']) as lead
    where mend._clean(lead || id, 8192) <> lead || id
    $$,
    'ids and hashes are not secrets'
);

select * from finish();
rollback;
