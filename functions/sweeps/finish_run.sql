create or replace function mend.finish_run(run_id bigint, interrupted boolean default false) returns mend.run_stats
language plpgsql as $$
begin
    perform mend._finish_run(run_id, interrupted);
    return (select s from mend.run_stats s where s.run_id = finish_run.run_id);
end;
$$;

comment on function mend.finish_run is
'Ends a run and returns its statistics. Items still out are released, with no attempt spent. '
'`interrupted` says that the job itself broke off, so the run is no `success`. Calling it again changes '
'nothing. Role: worker.';
