-- Puts a message of `claim_alerts` into the request that Slack, Discord, Telegram, PagerDuty or a plain webhook takes.

-- The body of each request for a message, with the alerts that it stands for. Only PagerDuty gets more than one, since
-- it takes a digest's pages by their identities.
create or replace function mend._requests(route mend._route, message jsonb, alert_ids bigint[])
returns table (task_ids bigint[], body jsonb)
language plpgsql as $$
declare
    severity constant text := mend.alert_severity(message ->> 'kind');
    whole constant text := concat_ws(e'\n', message ->> 'title', message ->> 'body');
begin
    if route.format = 'pagerduty' then
        return query
        select p.task_ids, jsonb_build_object(
            'routing_key', mend._recipient_in(route.url), 'dedup_key', p.page_key,
            'event_action', case severity when 'success' then 'resolve' else 'trigger' end,
            'payload', jsonb_build_object(
                'summary', mend._fit_page(p.title || e'\n' || p.body, 'pagerduty', 1024),
                'source', current_database(), 'severity', case severity when 'success' then 'info' else 'critical' end))
        from mend.pages_in(alert_ids, message ->> 'title', message ->> 'body') p;
        return;
    end if;

    return query
    select alert_ids, case route.format
        when 'slack' then jsonb_build_object(
            'text', mend._fit_page(whole, 'slack', 35000), 'mrkdwn', false, 'unfurl_links', false)
        -- The flag 4 turns off previews of links.
        when 'discord' then jsonb_build_object(
            'content', mend._fit_page(whole, 'discord', 2000), 'allowed_mentions', '{"parse": []}'::jsonb, 'flags', 4)
        when 'telegram' then jsonb_build_object(
            'chat_id', mend._recipient_in(route.url), 'text', mend._fit_page(whole, 'telegram', 4096),
            'link_preview_options', '{"is_disabled": true}'::jsonb)
        else message - 'tokens' || jsonb_build_object(
            'target', mend._target_in_words(message ->> 'target'), 'severity', severity,
            'page_key', (select min(p.page_key) from mend.pages_in(alert_ids, null, null) p having count(*) = 1))
    end;
end;
$$;

create or replace function mend._address_of(route mend._route) returns text
language sql immutable as $$
    select case
        -- Without `wait`, Discord answers 204 even for a message that it does not save.
        when route.format = 'discord' and route.url !~ '[?&]wait='
            then route.url || case when route.url ~ '[?]' then '&' else '?' end || 'wait=true'
        when route.format = 'pagerduty' then regexp_replace(route.url, '/integration/[^/]+/enqueue', '/v2/enqueue')
        else route.url
    end;
$$;

-- A page escaped for a service and cut to fit it. Lines go from the end, and then the first is shortened, but the
-- title stays, and so does a last line that is pg_mend's own command or link. Bytes are counted, since services differ
-- on what a character is.
create or replace function mend._fit_page(page text, format text, max_bytes integer) returns text
language plpgsql stable as $$
declare
    ending constant text := coalesce(
        substring(right(page, 540) from e'\n(pg-mend [a-z]+ ?[0-9]*|https?://[A-Za-z0-9._~:/%-]+)$'), '');
    kept text := rtrim(left(page, length(page) - length(ending)), e'\n');
    fitted text := mend._as_plain_text(kept, format);
begin
    while octet_length(fitted) + 1 + octet_length(ending) > max_bytes loop
        kept := coalesce(substring(kept from e'^(.*\n.*)\n'), mend._fit(kept, octet_length(kept) * 9 / 10));
        fitted := mend._as_plain_text(kept, format) || ' ...';
    end loop;
    return concat_ws(e'\n', fitted, nullif(ending, ''));
end;
$$;

-- Keeps a service from reading markup or mentions in a text. A zero-width space after `@` makes it plain.
create or replace function mend._as_plain_text(raw text, format text) returns text
language sql stable as $$
    select regexp_replace(
        case format
            when 'slack' then replace(replace(replace(raw, '&', '&amp;'), '<', '&lt;'), '>', '&gt;')
            when 'discord' then regexp_replace(raw, e'[][\\\\*_~`|<>#]|^-', e'\\\\\\&', 'gn')
            else raw
        end,
        e'(?<!\\w)@|@(?=everyone|here)',
        '@' || case when getdatabaseencoding() = 'UTF8' then convert_from(decode('e2808b', 'hex'), 'UTF8') else ' ' end,
        'g');
$$;
