-- Replaces secrets with ***, one kind after another. docs/secrets.md lists the kinds.
--
-- A large regex costs many times what the rest of this does, so each kind first makes a cheap test for what it needs.
-- There are few regexes in all, because a connection keeps only 32 compiled.
create or replace function mend._mask(raw text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    lowered text collate "C";
    cut integer;
    has_name boolean;
begin
    -- A colour would part a name from its value, or hide where a token starts. Each costs, so there is a limit.
    if strpos(raw collate "C", e'\x1b') > 0 then
        if split_part(raw collate "C", e'\x1b', 8000) <> '' then
            return mend._mask_start(mend._head(raw, 7000), 7000) || ' [truncated]';
        end if;
        raw := mend._without_colours(raw);
    end if;
    lowered := lower(raw collate "C");
    -- Whatever begins like a secret is slow to read, even if it is none, so a text ends at the 100th such place.
    if octet_length(raw) > 1000 then
        cut := strpos(regexp_replace(lowered, $re$(?x)
            (?: key|token|pass|word|pwd|secret|auth|ization|cookie|[?&]sig|[?&]code) [\\"']*[:=>] | --begin
            | (?: key|token|secret|word) [s0-9_-]\w*[\\"']*[:=]
            | (?: bearer|basic|password|login|-cli|sshpass|sqlcmd|mysql|mariadb|mongo|mongosh|dump|admin) [\ "']
            $re$, 'CUT', 1, 100), 'CUT');
        if cut > 0 then
            return mend._mask_start(mend._head(raw, cut - 1), octet_length(raw)) || ' [truncated]';
        end if;
    end if;

    if strpos(lowered, '-') > 0 then
        -- First, or a name before the key would take the heading that marks it.
        if lowered like '%--begin %private key%' then
            raw := mend._mask_tokens(raw);
        end if;
        if lowered like any(array['%--%', '%-u%:%', '%curl%:%'])
            or lowered like any(array['%-p%', '%-a%'])
            and lowered like any(array['%mysql%', '%maria%', '%mongo%', '%sshpass%', '%login%', '%-cli%', '%sqlcmd%'])
        then
            raw := mend._mask_arguments(raw);
        end if;
    end if;

    if lowered like any(array['%bearer %', '%basic %', '%authorization%', '%cookie%'])
        or strpos(lowered, '@') > 0 and lowered like any(array['%://%@%', '%@tcp(%', '%@unix(%'])
    then
        raw := mend._mask_protocols(raw);
    end if;

    has_name := lowered like any(array['%key%', '%token%', '%pass%', '%pw%', '%cre%', '%auth%', '%identified%']);
    if has_name
        and (
            -- Without quotes and spaces, and with = and > as colons, one pattern serves for each name.
            -- Nested replace() is several times faster than translate().
            replace(replace(replace(replace(replace(replace(replace(
                lowered, ' ', ''), '"', ''), '''', ''), e'\\', ''), ']', ''), '=', ':'), '>', ':'
            ) like any(array[
                '%key:%', '%token:%', '%pass:%', '%word:%', '%password_:%', '%wd:%', '%pw:%', '%phrase:%',
                '%secret%:%', '%tial:%', '%tials:%', '%auth:%', '%wordvalue:%', '%wordtype:%'])
            or replace(replace(lowered, e'\\', ''), '"', '''') like any(array[
                '%key'',%', '%token'',%', '%secret%'',%', '%word ''%', '%word e''%', e'%password\\_%', '%by ''%']))
        or strpos(lowered, '=') > 0 and lowered like any(array['%sig%=%', '%sess%=%', '%?code=%', '%&code=%'])
    then
        raw := mend._mask_names(raw);
    end if;
    if lowered like '%:oracle:%' or has_name and (
        lowered like any(array[
            '%value"%', '%value''%', e'%value\\\\%', '%value:%', '%value=%', '%value =%', e'%\\%3%',
            e'%\\%253%', '%word %$%', '%config% set %'])
        or lowered ~ $re$(?x) (?: key|token|secret|word|wd|phrase)
            (?: [s0-9_")-]\S*\ *[:=] | \)=
                | \ (?: provided|supplied|given|used|is|was):?\ +(?: \S*[0-9] | \S{16}) )$re$)
    then
        raw := mend._mask_phrases(raw);
    end if;
    return mend._mask_tokens(raw);
end
$$;
