-- A saved step is progress, for a slow start and for the stall checks. A limit counts the work that is under way when
-- it is set, and a task that is deleted leaves its wait list.

alter table mend._task add column is_credited boolean;
alter type mend._call add attribute is_credited boolean;
create index _checkpoint_saved on mend._checkpoint (queue_id, saved_at);

create table mend._limit_recount (
    limit_id bigint primary key references mend._limit on delete cascade
);
insert into mend._limit_recount select limit_id from mend._limit where concurrency is not null;

create index _blocked_task_of_task on mend._blocked_task (task_id);
