-- The call of watch with these arguments: on one line, or folded to fit in 80 columns.
create or replace function mend._watch_statement(queue text, source text, arguments jsonb, is_folded boolean)
returns text
language plpgsql stable as $$
declare
    in_order constant text[] := array[
        'key_from', 'failed_when', 'done_when', 'cancelled_when', 'deleted_means', 'failed_since', 'error_from',
        'error_type_from', 'http_status_from', 'traceback_from', 'kind_from', 'retry_set', 'retry'];
    margin constant text := case when is_folded then repeat(' ', 8) end;
    names constant text[] := array[mend._literal(queue, margin), mend._literal(source, margin)];
    rest constant text[] := array(
        select a.key || ' => ' || case when a.key = 'retry' then a.value else mend._literal(a.value, margin) end
        from jsonb_each_text(arguments) a order by array_position(in_order, a.key));
    head text := array_to_string(names, ', ');
begin
    if is_folded and octet_length(head) > 56 then
        head := e'\n    ' || array_to_string(names, e',\n    ');
    end if;
    return format(
        'select mend.watch(%s);', array_to_string(head || rest, case when is_folded then e',\n    ' else ', ' end));
end;
$$;
