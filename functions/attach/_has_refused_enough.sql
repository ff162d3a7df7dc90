-- Whether a table has refused as many UPDATEs as one poll will try. Each costs a transaction id.
create or replace function mend._has_refused_enough() returns boolean
language sql volatile as $$
    select coalesce(nullif(current_setting('mend.refusals', true), ''), '0')::integer >= 250;
$$;
