-- Whether a row that is failed, with this mark, has failed since it was last dealt with.
create or replace function mend._is_news(known mend._known_row, mark timestamptz) returns boolean
language sql immutable as $$
    select known.key is null or known.is_gone or coalesce(mark > known.mark, num_nonnulls(mark, known.mark) = 1);
$$;
