-- Why an acknowledgement no longer describes its incident, so that the same target is to be told again. The same goes
-- for an incident that had no page of its own, once the one that stood for it has closed.
create or replace function mend._news_since_told(i mend._incident, acknowledged_for interval) returns text
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    return case
        when i.folded_into is not null and not exists (
            select from mend._incident c where c.incident_id = i.folded_into and c.closed_at is null
        ) then format('is still open, though incident %s of its cause has closed', i.folded_into)
        when i.acknowledged_at is null then null
        when i.has_halted then 'is open again, since its redrive has halted'
        when exists (
            select from mend._incident_task m where m.incident_id = i.incident_id
            offset 10 * greatest(i.acknowledged_tasks, 1) - 1
        ) then 'has grown tenfold since it was acknowledged'
        when i.acknowledged_at + acknowledged_for <= moment
            then 'is still open, ' || mend._in_words(moment - i.acknowledged_at) || ' after it was acknowledged'
    end;
end;
$$;
