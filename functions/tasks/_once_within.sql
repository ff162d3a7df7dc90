-- Checks the argument of that name. A success is remembered only for as long as its task is kept.
create or replace function mend._once_within(q mend._queue, within interval, has_keys boolean) returns interval
language plpgsql stable as $$
declare
    enclosing constant text[] := mend._enclosing(q.org, q.site);
    span constant interval := mend._span(within, 'once_within');
    kept_for constant interval := (
        select min(r.keep) from mend._retention_rules() r
        where r.queue_id = q.queue_id and r.kind = 'closed_tasks' and r.scope = any (enclosing)
            and not r.overridden && enclosing);
begin
    perform
        mend._require(has_keys, 'once_within', within, 'given with a key'),
        mend._require(span <= kept_for, 'once_within', within, format(
            'at most %s, for which the queue keeps closed tasks (see mend.set_retention)', mend._in_words(kept_for)));
    return span;
end;
$$;
