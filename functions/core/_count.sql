-- The number of elements in an array argument. PostgREST makes [[1,2],[3,4]] an array of two dimensions, in
-- which PostgreSQL counts four, so that is refused.
create or replace function mend._count(elements anyarray, argument text) returns integer
language plpgsql stable as $$
begin
    if array_ndims(elements) > 1 then
        raise exception 'bad %: an array of % dimensions', argument, array_ndims(elements)
            using errcode = '22023',
                hint = format('%s must be a flat list. Wrap an element that is a JSON array in an object.', argument);
    end if;
    return cardinality(elements);
end;
$$;
