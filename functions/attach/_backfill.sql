-- Reads the rows that have already failed, with the caller's rights.
-- Not for gateways: it reads the table that it is given.
create or replace function mend._backfill(queue text, s mend._source) returns void
language plpgsql set datestyle = 'ISO' set intervalstyle = 'postgres' set timezone = 'UTC' as $$
declare
    failed_rows mend._row[];
begin
    execute format(
        'select array(select %s from %s r where %s)',
        mend._row_reader(s, mend._relation(s), 'r'), mend._relation(s), mend._has_status(s, 'r', s.failed_statuses))
    into failed_rows;
    perform mend._adopt(queue, failed_rows);
end;
$$;
