begin;
select plan(9);

select is(mend._clean(null, 100), null, 'null stays null');
select is(mend._clean('', 100), '', 'empty stays empty');
select is(mend._clean(repeat('x', 100), 100), repeat('x', 100), 'text that just fits is whole');
select alike(
    mend._clean('start ' || repeat('x', 200) || ' cause', 100), 'start % [truncated] % cause',
    'a long text keeps both ends'
);
select matches(mend._clean(repeat('x', 8000000), 8192), '^x+ \[truncated\]$', 'a huge text keeps its start');
select cmp_ok(octet_length(mend._clean(repeat('aé漢😀', 800000), 8192)), '>', 8180, 'and uses the limit');

select is_empty(
    $$
    select size, copies from generate_series(0, 120) as size, unnest('{20,1000}'::integer[]) as copies
    where octet_length(mend._clean(repeat('aé漢😀', copies), size)) > size
    $$,
    'the limit counts bytes, [truncated] included'
);

create temporary view straddling as
select mend._clean(repeat('. ', lead) || secret || repeat(' .', trail), 100) as cleaned
from generate_series(0, 190) as lead,
    unnest('{0,5,10,1000}'::integer[]) as trail,
    unnest(array[
        'postgres://app:' || repeat('Z9', 15) || '@db',
        'postgres://app:' || repeat('Z9', 400) || '@db',
        'password="' || repeat('Z9 ', 300) || '"',
        'Bearer ' || repeat('Z9', 400),
        'AKIA' || repeat('Z9', 8)
    ]) as secret;

select is_empty($$select * from straddling where cleaned like '%Z%'$$, 'no secret leaks across the cut');
select is_empty(
    $$
    select size from generate_series(250, 360) as size
    where mend._clean(rpad('token=', size, 'a') || rpad(' AKIA', 21, 'Z') || repeat(' .', 999), 100) ~ 'Z'
    $$,
    'nor does one that masking pulls in from beyond the cut'
);

select * from finish();
rollback;
