create or replace function mend.detach(queue text, reason text default null) returns void
language plpgsql as $$
declare
    s mend._source := mend._forget_table(queue, reason);
begin
    s.capture := false;
    perform mend._place_triggers(s);
end;
$$;

comment on function mend.detach is
'Ends a `watch` or an `attach`; removing the triggers of the latter takes the table''s owner. The queue and '
'its tasks stay: register it again to go on, or call `drop_queue`. Role: admin.';
