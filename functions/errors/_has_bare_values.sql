-- Whether a text may hold SQL, or a value that is printed without quotes. mend._without_values has the exact forms.
create or replace function mend._has_bare_values(said text) returns boolean
language sql immutable
as $$
    select said like any (array[
        '%)=(%', '%row contains%', '%key%:%', '%key value is%', '%Duplicate key%', '%SQL%', '%[parameters: %',
        '%=%input%', '%BigInt%', '%File%Exception%', '%sysopen%', '%: no such file%', '%UUID string%', '% search for %'
    ])
$$;
