-- What each job of the scenario does, and how often it has run.
create table public.plans (
    job text primary key,
    failures integer not null,
    error text,
    runs integer not null default 0
);

-- Counts a run. Returns the error that the job is to raise, or 'crash' to kill its worker, or null to succeed.
create function public.run(name text) returns text
language sql as $$
    update public.plans set runs = runs + 1 where job = name returning case when runs <= failures then error end;
$$;
