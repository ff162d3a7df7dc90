-- An automatic redrive is on by default for a cause that looks like an outage.

alter table mend._auto_redrive add column enabled boolean;

-- The rows that exist keep the first default, with no rewrite of the table, and new rows get null.
alter table mend._failure add column predates_auto_redrive boolean default true;
alter table mend._failure alter column predates_auto_redrive drop default;

alter table mend._incident add column auto_redrive_at timestamptz;
update mend._incident as i set auto_redrive_at = '-infinity'
where i.closed_at is null and i.queue_id in (select a.queue_id from mend._auto_redrive as a);
alter table mend._incident alter column auto_redrive_at set default '-infinity';
drop index mend._incident_auto_redrive;
create index _incident_auto_redrive on mend._incident (auto_redrive_at)
where closed_at is null and auto_redrive_at is not null;

alter table mend._redrive
add column fingerprint text,
add column step text,
add column wave_at timestamptz,
add column safe_per_minute integer,
add column failing_orgs text[],
add column next_wait interval;
create index _redrive_of_cause on mend._redrive (fingerprint, queue_id, redrive_id) where fingerprint is not null;

alter table mend._redriven add column checkpoints integer;
