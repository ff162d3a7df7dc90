-- The columns of a table whose names and types say what they are for, as {"role": "column"}. Of several with one
-- role, the first in its list counts. `cleared` lists those that a job which starts afresh has empty.
-- It reads only the catalogs, so a locked table does not hold it up.
create or replace function mend._job_columns(relation regclass) returns jsonb
language plpgsql stable as $$
begin
    return (
        with roles (role, categories, names) as (
            values
            ('status', 'SE', 'status state jobstatus jobstate taskstatus taskstate runstatus runstate '
                'processingstatus processingstate deliverystatus queuestatus'),
            ('error', 'SU', 'lasterror errormessage lasterrormessage errormsg error errortext errordetail '
                'errordetails lastexception exception errmsg err errors'),
            -- Payments and orders have these too, so they are no sign of a job.
            ('reason', 'S', 'failurereason failuremessage failreason failedreason'),
            ('error_type', 'SE', 'errortype errorclass exceptionclass exceptiontype'),
            ('http_status', 'N', 'httpstatus lasthttpstatus responsestatus responsecode'),
            ('traceback', 'S', 'traceback stacktrace backtrace'),
            ('kind', 'SE', 'kind jobtype jobkind jobclass tasktype taskname jobname handler type eventtype topic'),
            ('payload', 'SU', 'payload args arguments kwargs params'),
            ('attempts', 'N', 'attempts attempt attemptcount numattempts tries retries retrycount numretries'),
            ('max_attempts', 'N', 'maxattempts maxtries maxretries retrylimit'),
            ('lock', 'SDNU', 'lockedby lockedat lockeduntil claimedby claimedat workerid leaseduntil leaseexpiresat'),
            ('due_at', 'D', 'runat runafter nextrunat nextattemptat nextretryat retryat availableat scheduledat'),
            ('failed_at', 'D', 'gaveupat deadat deadletteredat discardedat failedat failedon erroredat'),
            ('succeeded_at', 'D', 'succeededat sentat deliveredat publishedat'),
            -- A job that fails may have one of these too.
            ('ended_at', 'D', 'completedat finishedat processedat doneat endedat'),
            ('touched_at', 'D', 'lastattemptat attemptedat updatedat modifiedat startedat createdat insertedat')
        ),
        matches as (
            select r.role, a.attname::text as name, w.place, not a.attnotnull and a.attgenerated = '' as may_clear
            from pg_catalog.pg_attribute a
            join pg_catalog.pg_type t on t.oid = a.atttypid
            join (roles r cross join string_to_table(r.names, ' ') with ordinality w (word, place))
                on w.word = replace(lower(a.attname::text collate "C"), '_', '')
            where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
                and strpos(r.categories, t.typcategory::text) > 0
        )
        -- Of two values for a key, the later is kept.
        select coalesce(jsonb_object_agg(m.role, m.name order by m.place desc), '{}') || jsonb_build_object(
            'cleared', coalesce(jsonb_agg(m.name order by m.role, m.place)
                filter (where m.may_clear and m.role in ('lock', 'failed_at', 'ended_at')), '[]'))
        from matches m
    );
end;
$$;
