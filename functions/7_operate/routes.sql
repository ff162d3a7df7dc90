-- The routes by which the database itself sends pages (deliver.sql). A route's URL is a secret, so no role but the
-- owner has a privilege on mend._route, and no argument that may be a URL is repeated in an error or the audit log.

create or replace function mend.set_route(target text, url text, format text default null, reason text default null)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    name constant text := mend._route_of_owner(target);
    address constant text := btrim(url, e' \t\r\n');
    host constant text := lower(substring(address from '(?i)^https?://(?:[^/?#@]*@)?([^/?#:]+)'));
    shape constant text := coalesce(mend._fold(format), case
        when host in ('hooks.slack.com', 'hooks.slack-gov.com') then 'slack'
        when host ~ '(^|[.])discord(app)?[.]com$' then 'discord'
        when host = 'api.telegram.org' then 'telegram'
        when host ~ '^events([.]eu)?[.]pagerduty[.]com$' then 'pagerduty'
        else 'json'
    end);
    port constant text := substring(address from '^[^/]*//(?:[^/?#@]*@)?[^/?#:]+:([0-9]+)');
    former constant text := (select r.url from mend._route r where r.target = name);
begin
    perform mend._require_unquoted(
        host is not null and address ~ '^[!-~]+$' and length(address) <= 2000 and coalesce(port::numeric, 0) < 65536,
        'url', 'the webhook''s own https:// or http:// address, in ASCII and with no space');
    perform mend._require_unquoted(
        shape in ('slack', 'discord', 'telegram', 'pagerduty', 'json'),
        'format', 'one of slack, discord, telegram, pagerduty, json');
    perform mend._require_unquoted(
        shape <> 'telegram' or address ~* '/sendMessage[?]' and mend._recipient_in(address) is not null,
        'url', 'like https://api.telegram.org/botTOKEN/sendMessage?chat_id=CHAT');
    perform mend._require_unquoted(
        shape <> 'pagerduty' or mend._recipient_in(address) is not null,
        'url', 'like https://events.pagerduty.com/v2/enqueue?routing_key=KEY');
    perform mend._require_pg_net();

    insert into mend._route values (name, address, shape)
    on conflict on constraint _route_pkey do update set url = excluded.url, format = excluded.format;
    perform mend._log(
        'set_route', null, row(null, null), replace(replace(reason, address, '***'), coalesce(former, ''), '***'),
        jsonb_build_object('target', name, 'format', shape));
end;
$$;

comment on function mend.set_route is
'Has `deliver_alerts` post the pages of an escalation target or an owner to `url`. The target `default` takes the '
'rest. `format` is `slack`, `discord`, `telegram`, `pagerduty` or `json`, and is recognized from the URL if left out. '
'It needs pg_net. For the owner alone.';

create or replace function mend.unset_route(target text, reason text default null) returns boolean
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    name constant text := mend._route_of_owner(target);
    former text;
begin
    delete from mend._route r where r.target = name returning r.url into former;
    if not found then
        return false;
    end if;
    perform mend._log(
        'unset_route', null, row(null, null), replace(reason, former, '***'), jsonb_build_object('target', name));
    return true;
end;
$$;

comment on function mend.unset_route is 'Removes a route, and returns whether there was one. For the owner alone.';

create or replace function mend.routes() returns table (target text, format text)
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
begin
    perform mend._scope_for('viewer', null, null);
    return query select r.target, r.format from mend._route r order by r.target;
end;
$$;

comment on function mend.routes is 'The routes of `set_route`, without their URLs. Role: viewer, everywhere.';

-- Returns the name of a target's route, after checking that the caller is pg_mend's owner. An admin is not enough,
-- since a route makes the server call any address.
create or replace function mend._route_of_owner(target text) returns text
language plpgsql stable as $$
begin
    if not pg_has_role(mend._caller(), current_user, 'usage') then
        raise exception 'permission denied for routes: only pg_mend''s owner, %, may change them', current_user
            using errcode = '42501';
    end if;
    perform mend._require_unquoted(
        mend._fold(target) <> '' and octet_length(target) <= 200 and strpos(target, '://') = 0,
        'target', 'the name of an escalation target or an owner, or default');
    return mend._route_name(target);
end;
$$;

create or replace function mend._route_name(target text) returns text
language sql immutable as $$
    select regexp_replace(mend._fold(target), '[[:space:][:punct:]]', '_', 'g');
$$;

-- The route that a message takes, or nulls: its owner's if it is for the target `owner`, its target's, or the default.
create or replace function mend._route_for(target text, owner text) returns mend._route
language sql stable as $$
    select r.*
    from unnest(array[case when target = 'owner' then owner end, target, 'default']) with ordinality as u (name, n)
    inner join mend._route as r on r.target = mend._route_name(u.name)
    order by u.n
    limit 1;
$$;

-- Telegram's chat or PagerDuty's key, which the URL holds and the request's body must name.
create or replace function mend._recipient_in(url text) returns text
language sql immutable as $$
    select regexp_replace(
        replace((regexp_match(url, '([?&]chat_id=|[?&]routing_key=|/integration/)([^&#/?]+)'))[2], '%40', '@'),
        '%2[Dd]', '-', 'g');
$$;

create or replace function mend._require_pg_net() returns void
language plpgsql stable as $$
begin
    if not exists (select from pg_proc p where p.pronamespace = to_regnamespace('net') and p.proname = 'http_post')
        or not exists (
            select from pg_class c where c.relnamespace = to_regnamespace('net') and c.relname = '_http_response')
    then
        perform mend._wrong_state(
            format('pg_net is not installed in database %I', current_database()),
            'Run CREATE EXTENSION pg_net, which has net.http_post and net._http_response, '
            'or send alerts with "pg-mend notify".');
    end if;
end;
$$;
