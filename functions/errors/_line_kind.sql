-- What a line of a trace is:
--
--   text      part of a message, unless it stands among frames
--   fact      part of a message wherever it stands
--   frame     a frame, or the start of SQL or of anything else that follows a message
--   pointer   a frame whose first half was the line before
--   stack     frames follow, and then the error
--   cause     what follows caused the error before it
--   wrapper   what follows was caused by the error before it
--   context   what follows only happened while the error before it was being handled
--   member    the first error of a group follows
--   end       the other errors of a group follow
create or replace function mend._line_kind(whole text) returns text
language sql immutable
as $$
    select case
        when whole like any(array[
            'Caused by%', 'caused by%', '%[cause]: %', '%** (%', 'PHP Fatal error:%', 'Fatal error:%'
        ]) then case when whole like '%(Inner Exception #%' then 'end' else 'cause' end
        when whole like any(array['Traceback (most recent call last)%', 'Exception Group Traceback %']) then 'stack'
        when whole like any(array['The above exception was the direct cause %', 'Next %: % in %.php:%']) then 'wrapper'
        when whole like 'During handling of the above exception%' then 'context'
        when whole like any(array['%+-+---% 1 ---%', '%[errors]: [']) then 'member'
        when whole like '%+-------%--' and whole not like '%-+' then 'end'
        when whole like any(array[e'%\072in `%'': %', e'%\072in ''%'': %', '%.php:%'])
            and whole not like any(array[' %', '#%'])
            then 'cause'
        when whole::varchar(300) collate "C" ~ $re$(?x) ^(?:
              \s+ (?: at\ | from\ \S+:[0-9] | File\ " | \.\.\.\ [0-9] | ---\ End\ of | Suppressed:
                    | (?:\(.*\)\ )? \S+\.(?: exs?|erl):[0-9] | \([a-z_]+\ [0-9.]+\)
                    | (?: Detail|Hint|Where|Position|query|debug_error_string)\ ?[:=] | The\ following\ arguments )
            | \S+:[0-9]+ (?: $ | :[i]n\ ) | \#[0-9]+\ [/{[] | Stack\ trace: | goroutine\ [0-9]
            | \[signal\ | Did\ you\ mean
            | (?: DETAIL|HINT|CONTEXT|QUERY|STATEMENT|LOCATION|LINE\ [0-9]+|\[SQL):
            | \(Background\ on | \[truncated\]$
            )$re$ then 'frame'
        when whole like e'\t/%.go:%' or whole like '%^%' and btrim(whole, e' \t^~') = '' then 'pointer'
        when whole like 'Response body: %'
            or split_part(ltrim(whole), ': ', 1) in ('code', 'status', 'statusCode', 'data') then 'fact'
        else 'text'
    end
$$;
