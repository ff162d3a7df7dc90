create or replace function mend._require_redrivable(q mend._queue, has_payload boolean) returns void
language plpgsql stable as $$
begin
    if exists (select from mend._watch w where w.queue_id = q.queue_id and not w.retry) then
        perform mend._wrong_state(
            format('queue %L only observes its table, and never writes to it', q.name),
            'Run those jobs again with your job system''s own tools, or close them with mend.resolve.');
    elsif has_payload and exists (select from mend._source s where s.queue_id = q.queue_id) then
        perform mend._wrong_state(
            format('the work of queue %L is in the rows of a table, so a payload would change nothing', q.name),
            'Correct the row itself, and then redrive without a payload.');
    end if;
end;
$$;
