create or replace function mend._trigger_names(s mend._source) returns text[]
language sql stable as $$
    select array(select format('mend_%s_%s', s.queue_id, e) from unnest('{insert,update,done}'::text[]) as e);
$$;
