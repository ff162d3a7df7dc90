create or replace view mend.watches with (security_invoker = true) as
select
    q.name as queue,
    q.org,
    q.site,
    quote_ident(s.schema_name) || '.' || quote_ident(s.table_name) as source,
    nullif(w.preset, 'none') as preset,
    coalesce(w.retry, true) as retry,
    coalesce(s.capture, false) as capture,
    case when l.definition is not null then l.looked_at end as looked_at,
    case when w.failed_since is not null and l.failed_rows > 1000 then l.read_from end as read_from,
    l.failed_rows,
    l.rows_read,
    coalesce(
        l.problem, 'failed rows with an empty or null key are not followed: ' || nullif(l.keyless_rows, 0)
    ) as problem,
    l.advice
from mend._look as l
inner join mend._queue as q on l.queue_id = q.queue_id
inner join mend._source as s on l.queue_id = s.queue_id
left join mend._watch as w on l.queue_id = w.queue_id;

comment on view mend.watches is 'Each watched or attached table, and how far the last look at it got.';
comment on column mend.watches.queue is 'The name of the queue.';
comment on column mend.watches.org is 'The organization, if any.';
comment on column mend.watches.site is 'The site, if any.';
comment on column mend.watches.source is 'The table.';
comment on column mend.watches.preset is 'The library that it belongs to, if any.';
comment on column mend.watches.retry is 'Whether failed rows are put back. If not, the table is only observed.';
comment on column mend.watches.capture is 'Whether a trigger reports failures at once.';
comment on column mend.watches.looked_at is 'When it was last looked at; null before the first look.';
comment on column mend.watches.read_from is
'Most looks read only the failures since this time. Null if each reads them all.';
comment on column mend.watches.failed_rows is 'How many of its rows were failed when all were last read.';
comment on column mend.watches.rows_read is 'About how many rows the last look had to read.';
comment on column mend.watches.problem is 'What the last poll found wrong with its expressions or keys, if anything.';
comment on column mend.watches.advice is 'The CREATE INDEX to run, if a look reads far more than it finds.';
