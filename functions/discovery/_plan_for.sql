-- What a newly watched table's queue does about a failure of this class, in words.
create or replace function mend._plan_for(class text, retry boolean) returns text
language plpgsql stable as $$
declare
    p constant mend.policy := mend._policy_for(
        jsonb_populate_record(null::mend._queue, '{"door": "table"}'), null, class, null, null);
    waits constant text[] := array(
        select mend._in_words(mend._wait(p, n)) from generate_series(1, p.max_attempts - 1) n);
begin
    return case
        when not retry or p.max_attempts = 1 then 'straight to an incident'
        when class in ('auth', 'quota') then format('an incident, and a retry every %s', waits[1])
        when not p.spends_attempt then format('back off and retry for up to %s', mend._in_words(p.max_age))
        else format('retry in %s, then incident', array_to_string(waits, ', '))
    end;
end;
$$;
