begin;
select no_plan();

-- Each shape has ~ where its secret goes. The secret is made here, so that no file holds one.
create temporary table shape (raw text);
insert into shape (raw) select unnest(string_to_array(btrim($$
postgres://app:~@db:5432/shop failed
redis://:p@ss/~@cache/0
https://a:~@x.test and https://b:~@y.test
https://x-access-token:~@git.test/a/b.git
https://~@git.test/a/b.git
app:~@tcp(db:3306)/shop
Authorization: ~
Authorization: Bearer ~
AUTHORIZATION: BEARER ~
Proxy-Authorization: Negotiate ~
authorization: SSWS ~ refused
Authorization: Digest username="bo", nonce="n", response="~"
Authorization: AWS4-HMAC-SHA256 Credential=a/b, SignedHeaders=host;date, Signature=~
Authorization: Token token="~"
{'Authorization': 'Splunk ~', 'Accept': 'a'}
{\"authorization\":\"~\"}
[(b'authorization', b'Key ~')]
map[Authorization:[Bearer ~]]
sent Bearer ~ twice
sent Basic ~
Cookie: theme=dark; sid=~
Set-Cookie: sid=~; Path=/; HttpOnly
{"cookie": "a=b; c=~"}
x-api-key: ~ refused
X-Shop-Key: ~
X-Auth-Token: ~
[{"x-api-key", "~"}]
tool --password ~ --verbose
tool --password=~
tool --db-password 'two ~'
tool --api-key ~
mysql -h db -u root -p~ shop
mysqldump -p'~' shop
sshpass -p ~ ssh db
docker login -u bo -p ~ registry.test
redis-cli -h cache -a ~ ping
redis-cli -p 6379 -a ~ ping
docker login -p ~ registry.test && ssh -p 2222 db
tool --password '~', then
Authorization: ~ host=db
curl -u bo:~ https://x.test
curl -su "bo:~" https://x.test
curl --user=bo:~ https://x.test
Command '['tool', '--token', '~']' returned non-zero exit status 1
Command '['mysql', '-u', 'root', '-p~']' returned non-zero exit status 1
["curl", "-u", "bo:~"]
ALTER ROLE app PASSWORD '~'
create user app with encrypted password e'it''s ~'
CREATE USER app IDENTIFIED BY '~'
host=db password=~ user=app
host=db password='two ~' user=app
Server=db;Pwd={a;~};Uid=app
password: ~
DB_PASS=~
DB_PASS==~
password1=~
password_confirmation=~
passphrase: ~
_app_session=~
AWS_SECRET_ACCESS_KEY=a/b+~
SECRET_KEY_BASE=~
SECRET_FOR_BILLING=~
STRIPE_KEY=~
STRIPE_KEY: ~
stripeKey: "~"
{"SecretAccessKey": "~"}
{"password": "~", "user": "app"}
{\"password\": \"a ~\"}
{\\\"client_secret\\\":\\\"~\\\"}
{:password=>"~"}
{"token" => "~"}
%{secret: "a ~"}
[api_key] => ~
{User:bo Password:~}
map[token:~ user:bo]
<password>~</password>
<wsse:Password Type="text">~</wsse:Password>
<add key="Password" value="~" />
Incorrect API key: ~
API_KEY_PROD=~
API_KEY_2=~
PRIVATE_KEY_B64=~
GITHUB_TOKEN_RO=~
DB_PASSWORD_EU_WEST: ~
apiKeyValue: ~
"api_keys":["~"]
{'tokens': ['~', '~'], 'user': 'bo'}
Key (api_key)=(~) already exists
PASSWORD $pw$~$pw$
{"name":"password","value":"~"}
{"name": "DB_PASSWORD", "value": "two ~"}
{'Key': 'api_key', 'Value': '~'}
Incorrect API key provided: ~. See the docs
jdbc:oracle:thin:scott/~@db
next=%2Fa%3Fclient_secret%3D~%26page%3D2
aws configure set aws_secret_access_key ~
GET /a?api_key=~&page=2
GET /a?X-Amz-Signature=~
GET /a?sv=1&sig=~
GET /a?code=~
Max retries exceeded with url: /services/T01/B02/~ (Caused by timeout)
POST https://hooks.slack.com/services/T01/B02/~
url: /api/webhooks/1234567/~
url: /webhookb2/a@b/IncomingWebhook/~/c
POST /bot1234567:~/send
$$, e'\n'), e'\n'));

insert into shape (raw)
select 'used ' || prefix || '~ here'
from regexp_split_to_table(btrim($$
eyJ sk- sk-proj- sk-ant- sk_live_ rk_test_ whsec_ ghp_ ghs_ github_pat_ glpat- glrt- glsa_ xoxb- xapp- AIza ya29.
GOCSPX- SG. xkeysib- hvs. dp.pt. pypi-Ag pscale_pw_ sntrys_ sq0atp- sb_secret_ HRKU- PMAK- ATATT ABSK hf_ npm_ gsk_
shpat_ dop_v1_ lin_api_ ntn_ r8_ sbp_ xai- pplx- dapi ZXlK ops_eyJ rk_prod_ glc_ GR1348941 1//0 NRAK- FLWSECK_TEST-
AGE-SECRET-KEY- EAAC dt0c01. fo1_ fm2_ fio-u- tk-us- bedrock-api-key- duffel_live_ lsv2_ pat-na1- tskey- nvapi- sl.u
a.atlasv1. api_org_ secret_ pnu_ rdme_ rubygems_ sgp_ sk_ sm_pat_ CLOJARS_ dckr_pat_ figd_ nfp_ phx_ pul- ico- p8e-
key- API- s-s4t2ud- AKCp cmVmd LTAI EZTK
$$, e'\n'), '[[:space:]]') as prefix;

insert into shape (raw)
select format(e'%s-----BEGIN %s KEY-----\n%s~\n~\n-----END %2$s KEY-----', lead, kind, fields)
from unnest(array['', 'private_key=']) as lead,
    unnest(array['PRIVATE', 'RSA PRIVATE', 'ENCRYPTED PRIVATE']) as kind,
    unnest(array['', e'Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n']) as fields;

insert into shape (raw) values ('PASSWORD $$~$$'), (e'\x1b[1mtoken\x1b[0m=~'), (e'used \x1b[31mghp_~');

create temporary table secret as
select translate(encode(sha256(seed::text::bytea), 'base64'), '+/=', 'xy') as secret from generate_series(1, 3) as seed;

create temporary table masked as
select s.raw, x.secret, mend._clean(replace(s.raw, '~', x.secret), 8192) as cleaned from shape as s, secret as x;

select is_empty(
    $$select raw, cleaned from masked where strpos(cleaned, left(secret, 6)) + strpos(cleaned, right(secret, 6)) > 0$$,
    'no part of a secret is left'
);
select is_empty(
    $$select raw, cleaned from masked where mend._clean(cleaned, 8192) <> cleaned$$, 'masking again changes nothing'
);

select is(mend._clean(replace(raw, '~', 'opaque'), 8192), replace(raw, '~', '***'), 'only the secret goes: ' || raw)
from unnest(array[
        'postgres://app:~@db:5432/shop failed',
        'https://x-access-token:~@git.test/a/b.git',
        'host=db password=~ user=app',
        'Server=db;Pwd=~;Uid=app',
        'GET /a?api_key=~&page=2',
        'Authorization: Bearer ~ was refused',
        '{"Authorization": "~", "Accept": "a"}',
        '[''tool'', ''--password'', ''~'', ''--verbose'']',
        'mysql -u root -p~ shop',
        'curl -u bo:~ https://x.test',
        '<a><token>~</token></a>'
    ]) as raw;

select is(mend._clean('used ' || prefix || upper(left(md5(prefix), 16)), 100), 'used ***', prefix)
from unnest(array['AKIA', 'ASIA']) as prefix;

select is(mend._clean(repeat('pwd=a ', 16), 8192), repeat('pwd=*** ', 16), 'many secrets are all masked');
select is(
    mend._clean(repeat('pwd=a ', 17), 8192), repeat('pwd=*** ', 16) || '[truncated]',
    'a text ends where it has too many to mask quickly'
);
select matches(
    mend._clean(repeat('token: expired ', 99) || 'redis://a:' || repeat('Z', 200) || 'key=Z@db', 8192),
    '^[^Z]* [[]truncated]$', 'or too many places that might hold one, even within a secret'
);
select is(mend._clean(e'\x01end\x01 pwd=a pwd=b', 100), ' pwd=*** pwd=***', 'control characters hide nothing');

select * from finish();
rollback;
