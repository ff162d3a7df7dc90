-- Checks the argument of that name. A success is remembered only for as long as its task is kept.
create or replace function mend._once_within(q mend._queue, within interval, has_keys boolean) returns interval
language plpgsql stable as $$
declare
    span constant interval := mend._span(within, 'once_within');
    kept_for constant interval := coalesce((
        select r.closed_tasks from unnest(mend._enclosing(q.org, q.site)) with ordinality o (scope, n)
        cross join lateral (
            select * from mend._retention x where x.queue_id = q.queue_id and x.scope = o.scope offset 0
        ) r
        where r.closed_tasks is not null
        order by o.n desc limit 1), '720 hours');
begin
    perform
        mend._require(has_keys, 'once_within', within, 'given with a key'),
        mend._require(span <= kept_for, 'once_within', within, format(
            'at most %s, for which the queue keeps closed tasks (see mend.set_retention)', mend._in_words(kept_for)));
    return span;
end;
$$;
