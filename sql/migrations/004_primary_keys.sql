-- A published table can be updated only if it has a replica identity, and PostgreSQL 18 refuses a generated column in
-- one. So `scope` becomes an ordinary column, which mend._upsert fills in, and each natural key a primary key. The
-- three whose keys hold nulls are identified by the whole row.
--
-- No table is rewritten, which would make it look empty to a transaction with an older snapshot.

alter table mend._policy
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
alter column scope set not null,
replica identity full;

alter table mend._recovery
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
alter column scope set not null,
replica identity full;

alter table mend._guard
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
alter column scope set not null,
replica identity full;

alter table mend._rule
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _rule_queue_id_scope_name_key,
add primary key (queue_id, scope, name);

alter table mend._pause
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _pause_queue_id_scope_key,
add primary key (queue_id, scope);

alter table mend._ladder
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _ladder_queue_id_scope_key,
add primary key (queue_id, scope);

alter table mend._compensation
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _compensation_queue_id_scope_step_key,
add primary key (queue_id, scope, step);

alter table mend._retry_budget
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _retry_budget_queue_id_scope_key,
add primary key (queue_id, scope);

alter table mend._budget
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _budget_queue_id_scope_per_key,
add primary key (queue_id, scope, per);

alter table mend._retention
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _retention_queue_id_scope_key,
add primary key (queue_id, scope);

alter table mend._grant
alter column scope drop expression,
add check (scope = coalesce(org, '') || coalesce(chr(31) || site, '')),
drop constraint _grant_principal_is_role_scope_rank_key,
add primary key (principal, is_role, scope, rank);
