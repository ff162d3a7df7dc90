begin;
select no_plan();

create temporary table sample (raw text, cleaned text);
insert into sample values
('postgres://app:hunter2@db:5432/shop failed', 'postgres://app:***@db:5432/shop failed'),
('redis://:p@ss/w0rd@cache/0', 'redis://:***@cache/0'),
('https://a:one@x.test and https://b:two@y.test', 'https://a:***@x.test and https://b:***@y.test'),
('app:hunter2@tcp(db:3306)/shop', 'app:***@tcp(db:3306)/shop'),
('host=db password=hunter2 user=app', 'host=db password=*** user=app'),
('host=db password=''two words'' user=app', 'host=db password=*** user=app'),
('Server=db;Pwd=hunter2;Uid=app', 'Server=db;Pwd=***;Uid=app'),
('{"password": "hunter2", "user": "app"}', '{"password": ***, "user": "app"}'),
('GET /a?api_key=abcdef&page=2', 'GET /a?api_key=***&page=2'),
('GET /a?X-Amz-Signature=abcdef', 'GET /a?X-Amz-Signature=***'),
('x-api-key: 0123abcd refused', 'x-api-key: *** refused'),
('AWS_SECRET_ACCESS_KEY=abc/def+ghi', 'AWS_SECRET_ACCESS_KEY=***'),
('Authorization: Bearer opaque', 'Authorization: Bearer ***'),
('AUTHORIZATION: BEARER opaque', 'AUTHORIZATION: BEARER ***'),
('sent Bearer abc123.def-456 twice', 'sent Bearer *** twice'),
('sent Basic dXNlcjpwYXNz', 'sent Basic ***'),
('bad eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln here', 'bad *** here'),
('used sk-proj-' || repeat('a1', 12), 'used ***'),
('used sk_live_' || repeat('a1', 12), 'used ***'),
('used ghp_' || repeat('a1', 18), 'used ***'),
('used AKIA' || repeat('A1', 8), 'used ***'),
('used ASIA' || repeat('A1', 8), 'used ***'),
('used AIza' || repeat('a1', 12), 'used ***'),
('used xoxb-' || repeat('a1', 12), 'used ***'),
('used SG.' || repeat('a1', 12), 'used ***'),
('used ya29.' || repeat('a1', 12), 'used ***'),
('used glpat-' || repeat('a1', 12), 'used ***'),
('POST https://hooks.slack.com/services/T1/B2/c3', 'POST https://***'),
('POST /bot1234567:abc-def/send', 'POST /***/send'),
('Authorization: Bot opaque', 'Authorization: Bot ***'),
('secret=hunter2', 'secret=***'),
('token=hunter2', 'token=***');

select is(mend._clean(raw, 8192), cleaned, cleaned) from sample;

select is(mend._clean(prose, 8192), prose, 'left alone: ' || prose)
from unnest(array[
        'password authentication failed for user "app"',
        'Access denied (using password: YES)',
        'Bearer token expired',
        'Basic authentication is not supported',
        'invalid token: expired',
        'Key (id)=(7) already exists',
        'https://shop.test:8443/users/bo@shop.test',
        'task-1234567890123456 ran out of disk-space'
    ]) as prose;

select * from finish();
rollback;
