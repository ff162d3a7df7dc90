-- What a careful user of pgmq would write to do pg_mend's job: keep each error, back off by the read count, move a
-- message to a dead-letter queue at the limit, and archive it on success. Each call is one round trip.
--
-- It has no access check and no fencing, and neither masks nor classifies an error. As for pg_mend, the first delay is
-- zero, so that the retry is due at once.
select pgmq.create('bench'), pgmq.create('bench_dead');

create table failures (
    msg_id bigint,
    attempt integer,
    failed_at timestamptz not null default now(),
    message text,
    primary key (msg_id, attempt)
);

create function backoff(attempt integer, first_delay integer default 0) returns integer
language sql as $$
    select ceil(least(first_delay * 2 ^ (attempt - 1), 3600) * (1 - random() / 10))::integer;
$$;

create function fail(id bigint, attempt integer, error text) returns void
language plpgsql as $$
begin
    insert into failures (msg_id, attempt, message) values (id, attempt, error);
    if attempt < 3 then
        perform pgmq.set_vt('bench', id, backoff(attempt));
    else
        perform pgmq.send('bench_dead', q.message), pgmq.delete('bench', id) from pgmq.q_bench q where q.msg_id = id;
    end if;
end;
$$;

-- Messages with the same read count share a delay, so that one call moves them all.
create function fail_many(ids bigint[], attempts integer[], errors text[]) returns void
language plpgsql as $$
declare
    alike record;
begin
    insert into failures (msg_id, attempt, message) select * from unnest(ids, attempts, errors);
    for alike in select u.attempt, array_agg(u.id) as ids from unnest(ids, attempts) u (id, attempt) group by 1 loop
        if alike.attempt < 3 then
            perform pgmq.set_vt('bench', alike.ids, backoff(alike.attempt));
        else
            perform pgmq.send_batch('bench_dead', array(select message from pgmq.q_bench where msg_id = any (alike.ids)));
            perform pgmq.delete('bench', alike.ids);
        end if;
    end loop;
end;
$$;
