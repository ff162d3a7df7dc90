-- Whether a failure from this origin is not an attempt's, but pg_mend's own reason to stop a task.
create or replace function mend._is_verdict(origin text) returns boolean
language sql immutable as $$
    select coalesce(origin = any ('{deadline,operator,backfill,observed,unstorable,in_doubt}'), false);
$$;
