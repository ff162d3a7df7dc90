-- A span in its largest sensible unit, rounded down.
create or replace function mend._in_words(span interval) returns text
language sql immutable as $$
    select case
        when span >= interval '2 days' then floor(extract(epoch from span) / 86400) || ' days'
        when span >= interval '1 hour' then floor(extract(epoch from span) / 3600) || ' h'
        when span >= interval '1 minute' then floor(extract(epoch from span) / 60) || ' min'
        when span is not null then greatest(floor(extract(epoch from span)), 0) || ' s'
    end;
$$;
