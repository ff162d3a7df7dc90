begin;
select plan(4);
select setseed(0.15);

create function pg_temp.draw(alphabet text, n integer) returns text language sql as $$
    select string_agg(substr(alphabet, 1 + floor(random() * length(alphabet))::integer, 1), '')
    from generate_series(1, n);
$$;

create temporary table sample as
with a as (
    select
        n,
        'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789' as base62,
        pg_temp.draw('aeioubcdlmnrst', 4 + n % 4) as word
    from generate_series(1, 300) as n
)

select v.kind, mend.fingerprint(format('cannot export %s to the archive', v.id)) as fingerprint
from a
cross join
    lateral (
        values
        ('nanoid', pg_temp.draw(a.base62 || '_-', 21)),
        ('base64', pg_temp.draw(a.base62 || '+/', 22) || '=='),
        ('ulid', '01' || pg_temp.draw('0123456789ABCDEFGHJKMNPQRSTVWXYZ', 24)),
        ('mac', left(regexp_replace(pg_temp.draw('0123456789abcdef', 12), '..', e'\\&:', 'g'), -1)),
        ('signed number', (n - 150)::text),
        ('path', format('/home/%s/notes/%1$s.txt', a.word)),
        ('windows path', format(e'C:\\Users\\%s\\%1$s', a.word)),
        ('quoted', format('"%s %1$s"', a.word)),
        ('address', a.word || '@' || a.word || '.se')
    ) as v (kind, id);

select is_empty('select kind from sample group by kind having count(distinct fingerprint) > 1', 'no kind splits');
select is((select count(distinct fingerprint) from sample), 1::bigint, 'nor does one kind differ from another');
select is(mend.fingerprint('no seat for user alice'), mend.fingerprint('no seat for user bob'), 'nor a user''s name');
select isnt(mend.fingerprint('user suspended'), mend.fingerprint('user deleted'), 'but what befell the user does');

select * from finish();
rollback;
