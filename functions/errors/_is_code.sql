-- Whether a number is written as a status or code, and not as an id, port, count or line number.
-- line is the message after mend._words.
create or replace function mend._is_code(number text, line text, message text)
returns boolean
language plpgsql immutable
as $$
declare
    marked text collate "C" := replace(line collate "C", ' ' || number || ' ', ' # ');
begin
    if marked like any(array[
        '% http # %', '%statuscode # %', '% sqlstate # %', '% errorcode # %', '% status code # %',
        '% error code # %', '% response code # %', '%httperror # %', '% http error # %', '%httpstatus # %',
        '% http status # %', '% http/1 _ # %', '% http/2 # %', '% http/2 0 # %', '% pgcode # %',
        '% smtp # %', '% smtp error # %', '% sql state # %', '%responsecode # %', '%httpcode # %'
    ]) then
        return marked not like '% # ms %';
    end if;

    -- A bare number is weak evidence, good only for a status that is retried: "GET /orders -> 503".
    if number in ('429', '500', '502', '503', '504')
        and replace(message collate "C" || '$', number, '#') like any(array[
            '%-> #%', '%: #$', '%: # {%', '%: # [%', '% (#)%', '% [#]%'
        ])
        and marked like any(array['% http%', '% api %', '% get %', '% post %', '% server %', '% upstream %'])
        and not marked like any(array['%id # %', '% line # %', '% port # %', '% limit # %', '% count # %'])
    then
        return true;
    end if;

    -- These also come before counts ("returned 404 rows"), so what follows has to fit as well.
    return marked like any(array[
        ' # %', '% status # %', '% code # %', '%error # %', '%exception # %', '% returned # %', '% got # %',
        '% received # %', '% response # %', '% responded # %', '% responded with # %', '% failed with # %',
        '% failed # %', '% answered # %', '% replied # %', '% status of # %', '% returned a # %',
        '% got a # %', '% with a # %', '% # response %', '% # status %',
        '% # error %'
    ])
    and not marked like any(array[
        '% exit code # %', '% exit status # %', '% exited with % # %', '% zip code # %', '% postal code # %',
        '% area code # %', '% product code # %', '% keyerror # %'
    ])
    and (
        -- Neither a lower-case word nor more digits: "Error 404: no such page", "404 No such page".
        -- The same number in a path is an id, and has no say.
        replace(message collate "C", number, e'\x01') !~ e'(?:^|[^\\w/])\x01(?: [a-z]|[.,/:][0-9]|-[0-9a-z])'
        or marked like any(array[
            '% # for %', '% # from %', '% # on %', '% # while %', '% # when %', '% # after %', '% # with %',
            '% # error %', '% # response %', '% # status %', '% # body %', '% # message %'
        ])
    );
end
$$;
