-- A leased item of a sweep can be cancelled without locking its run.
create table mend._pending_charge (
    queue_id bigint not null,
    run_id bigint not null,
    charge_id bigint generated always as identity,
    org text,
    site text,
    charged_at timestamptz not null,
    amount numeric not null,
    failed bigint not null,
    primary key (queue_id, run_id, charge_id)
);

-- A sweep can be resumed without locking the runs that hold it.
create table mend._lifted_hold (
    run_id bigint not null references mend._run on delete cascade,
    lift_id bigint generated always as identity,
    primary key (run_id, lift_id)
);
