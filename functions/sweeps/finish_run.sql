create or replace function mend.finish_run(run_id bigint, interrupted boolean default false) returns mend.run_stats
language plpgsql as $$
begin
    perform mend._finish_run(run_id, interrupted);
    begin
        perform mend._reread_versions(run_id);
    exception when others then
        -- A source that this caller cannot read must not keep the run from ending. The next run reads it.
        null;
    end;
    return (select s from mend.run_stats s where s.run_id = finish_run.run_id);
end;
$$;

comment on function mend.finish_run is
'Ends a run and returns its statistics. Items still out are released, with no attempt spent. '
'`interrupted` says that the job itself broke off, so the run is no `success`. Calling it again changes '
'nothing. Role: worker.';
