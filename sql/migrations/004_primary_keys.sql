-- A published table can be updated only if it has a replica identity. The natural keys of these tables hold the
-- generated column `scope`, which PostgreSQL 18 refuses in one, and some hold nulls.

alter table mend._policy add column setting_id bigint generated always as identity primary key;
alter table mend._rule add column setting_id bigint generated always as identity primary key;
alter table mend._pause add column setting_id bigint generated always as identity primary key;
alter table mend._ladder add column setting_id bigint generated always as identity primary key;
alter table mend._compensation add column setting_id bigint generated always as identity primary key;
alter table mend._recovery add column setting_id bigint generated always as identity primary key;
alter table mend._guard add column setting_id bigint generated always as identity primary key;
alter table mend._retry_budget add column setting_id bigint generated always as identity primary key;
alter table mend._budget add column setting_id bigint generated always as identity primary key;
alter table mend._retention add column setting_id bigint generated always as identity primary key;

-- Calls wait for an upgrade at their access check, and would fail if this table's rows had another shape afterwards.
-- So it gains no column, and `scope` becomes an ordinary one.
alter table mend._grant alter column scope drop expression;
alter table mend._grant
drop constraint _grant_principal_is_role_scope_rank_key,
add primary key (principal, is_role, scope, rank),
add constraint scope_spells_org_and_site check (scope = coalesce(org, '') || coalesce(chr(31) || site, ''));
