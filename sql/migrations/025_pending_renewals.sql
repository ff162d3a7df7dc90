-- A lease can be renewed while another transaction has its task's row locked.
create table mend._pending_renewal (
    token bigint primary key,
    ends_at timestamptz not null
);
