-- Whether a queue's `run_as` login has called `poll` or `work`, whichever serves it, in five minutes.
create or replace function mend._is_attended(q mend._queue) returns boolean
language sql as $$
    select exists (
        select from mend._poller as p
        where p.login = q.run_as and p.job = mend._served_by(q) and p.seen_at > mend.now() - interval '5 minutes'
    );
$$;
