-- Reads the value of an HTTP Retry-After header as an interval. The header holds either a number of seconds or a date
-- in one of the three forms of RFC 9110. It comes from another party's server, so a value that cannot be read gives
-- null and raises no error.

create or replace function mend.parse_retry_after(header text)
returns interval
language plpgsql volatile security definer
set search_path = pg_catalog, pg_temp
as $$
declare
    longest constant numeric := 100 * 365 * 86400::numeric;
    months constant text[] := '{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}'::text[];
    value text collate "C" := lower(btrim(mend._head(header, 200), e' \t\r\n') collate "C");
    parts text[];
    now timestamptz;
    this_year integer;
    year integer;
    seconds numeric;
begin
    if btrim(value, '0123456789') in ('', '.') and value not in ('', '.') then
        seconds := value::numeric;
    else
        -- RFC 9110, 5.6.7. The fields are read here because a cast would obey DateStyle and TimeZone.
        parts := regexp_match(value, $re$(?x)^[a-z]{3,9},?\ +
            (?: (\d\d?)[\ -]([a-z]{3})[\ -](\d{4}|\d\d)\ (\d\d):(\d\d):(\d\d)\ (?: gmt|utc|\+0000)
              | ([a-z]{3})\ +(\d\d?)\ (\d\d):(\d\d):(\d\d)\ (\d{4})
            )$ $re$);
        if parts is null then
            return null;
        elsif parts[1] is null then
            parts := array[parts[8], parts[7], parts[12]] || parts[9:11];
        end if;

        now := mend.now();
        year := parts[3]::integer;
        if length(parts[3]) = 2 then
            -- The latest year with these digits that is at most 50 years ahead.
            this_year := extract(year from now at time zone 'UTC')::integer;
            year := this_year + 50 - (this_year + 50 - year) % 100;
        end if;
        begin
            seconds := extract(epoch from make_timestamp(
                year, array_position(months, parts[2]), parts[1]::integer,
                parts[4]::integer, parts[5]::integer, parts[6]::float8
            )) - extract(epoch from now);
        exception when datetime_field_overflow then
            return null;
        end;
    end if;

    -- The interval has no days in it, because a day added to a timestamptz is 23 or 25 hours when the clocks change.
    return case when seconds is not null then
        make_interval(secs => least(greatest(seconds, 0), longest)::float8)
    end;
end
$$;

comment on function mend.parse_retry_after(text) is
'The wait that a Retry-After header asks for, given as seconds or as an HTTP date. '
'A date in the past gives zero, anything unreadable gives null, and the most it returns is 100 years.';
