-- The causes of some failures, judged by an even sample of about 200. The arrays run parallel.
create or replace function mend._causes_among(ids bigint[], seqs integer[]) returns text[]
language plpgsql stable set enable_seqscan = off as $$
begin
    return array(
        select distinct coalesce(f.fingerprint, mend.fingerprint(f.message, f.error_type, f.code, f.http_status))
        from (select * from unnest(ids, seqs) u (task_id, seq) order by hashint8(u.task_id + u.seq) limit 200) s
        join mend._failure f on f.task_id = any (array[s.task_id]) and f.seq = s.seq);
end;
$$;
