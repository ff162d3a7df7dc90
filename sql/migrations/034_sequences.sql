-- Logical replication copies no sequence, and the scripts that make up for it often find only those of columns.

alter sequence mend._token owned by mend._task.token;
alter sequence mend._counter_id owned by mend._breaker.breaker_id;
alter sequence mend._tick owned by mend._call_count.success_tick;

alter table mend._poller add column sequence_marks jsonb;
