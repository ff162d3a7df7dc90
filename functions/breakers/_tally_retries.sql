create or replace function mend._tally_retries(meter bigint, n integer, reserve bigint default 0) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    this_bucket constant timestamptz := mend._bucket('1 minute', moment);
begin
    loop
        update mend._tally t
        set retries = t.retries + n, reserved = reserve
        where (t.meter_id, t.org, t.bucket, t.backend) = (meter, '', this_bucket, pg_backend_pid());
        exit when found;
        perform mend._open_bucket(meter, '', '1 minute', moment);
    end loop;
end;
$$;
