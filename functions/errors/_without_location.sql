-- The first line of an error as `Type: message`, without what its language prints around that.
create or replace function mend._without_location(line text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := btrim(regexp_replace(mend._excerpt(line, 2000) collate "C", $re$(?x)
          ^\s* (?: [Cc]aused\ by:? | \[cause\]: | Next | \*\*
            | (?: \[[^]]*\]\ )?(?: PHP\ )?Fatal\ error:(?:\ +Uncaught)? )
        | ^\S+:[0-9]+:[i]n\ [`'][^']*': | \ in\ \S+\.php(?: :|\ on\ line\ )[0-9]+$ $re$, '', 'g'));
    last_word constant text := split_part(rest, ' ', -1);
begin
    return case
        -- Ruby ends with the type, and Elixir starts with it.
        when line like e'%\072in %' and last_word like '(%)'
            then btrim(last_word, '()') || ': ' || left(rest, -length(last_word) - 1)
        when line like '%** (%' and rest like '(%) %'
            then overlay(substr(rest, 2) placing ':' from strpos(rest, ')') - 1)
        else rest
    end;
end
$$;
