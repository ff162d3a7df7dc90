-- What an open task is waiting for, and the signals that it has yet to take.
create or replace function mend._waits_of(id bigint) returns table (at timestamptz, event text, detail text)
language sql stable as $$
    select w.until, 'wait', case
        when not w.is_for_signal then format('Step %s sleeps until this time.', w.step)
        else format('Step %s has waited %s for the signal %s, %s.',
            w.step, mend._in_words(mend.now() - w.since), mend._first_of_its_name(w.step),
            case when w.until is null then 'and has no timeout' else 'and times out at this time' end)
    end
    from mend._wait as w where w.task_id = id
    union all
    select min(s.sent_at), 'signal', format(
        '%s named %s, which no wait has taken yet.', mend._counted(count(*), 'signal', 'signals'), s.name)
    from mend._signal as s where s.task_id = id group by s.name;
$$;
