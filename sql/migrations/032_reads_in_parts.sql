-- A table whose failed rows cannot be compared within the statement_timeout is read in parts.
alter type mend._listing
add attribute listed_at timestamptz,
add attribute began_at timestamptz,
add attribute failed_rows bigint,
add attribute buckets int4range,
add attribute all_keys text[],
add attribute all_orgs text[];

alter table mend._read_state
add column buckets_at_once integer,
add column parts_read mend._listing,
add column spent_twins bigint[],
add column are_rows_back boolean;
