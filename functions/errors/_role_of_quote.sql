-- What a quotation in an error is, from the words around it. `before` is in lower case.
--
--   own     the error's own words: a provider's message or code, or the key that labels one
--   name    the name of what broke, such as a column
--   data    the key of a map or list that is no part of the error
--   value   anything else, which may be the user's
create or replace function mend._role_of_quote(before text, quoted text, after text) returns text
language plpgsql immutable
as $$
declare
    lead constant text collate "C" := rtrim(before, ' :=>([');
    label constant text collate "C" :=
        replace(substr(lead, length(rtrim(lead, 'abcdefghijklmnopqrstuvwxyz_')) + 1), '_', '');
    labels constant text[] := '{message,msg,error,errors,errormessage,errormsg,errordescription,errorsummary,'
        'description,desc,detail,details,reason,code,errorcode,declinecode,errortype,type,status,statuscode,'
        'statustext,statusmessage,httpstatus,sqlstate,body,response,cause,err,exception,errcode,errmsg,errno}'::text[];
begin
    if label = '' then
        -- A key in JSON, or in a map as most languages print one.
        if right(rtrim(before, e' \n'), 1) in ('{', ',') and left(ltrim(after), 1) in (':', '=') then
            return case
                when replace(lower(quoted), '_', '') = any (labels) then 'own'
                when left(ltrim(after, e':=> \n'), 1) in ('{', '[')
                    and lower(quoted) not like all ('{%error%,%exception%,%response,fault,meta,result}') then 'data'
                else 'value'
            end;
        end if;
    elsif label = 'keyerror' or lead like any (array['%key not found', '%array key']) then
        -- A missing key may as well be an id.
        if quoted collate "C" ~ '^[a-z_-]+$' then
            return 'name';
        end if;
        return case when quoted like '% %' or mend._template('key ' || quoted) = 'key' then 'value' else 'name' end;
    elsif label = any ('{constraint,column,relation,table,index,attribute,named,reading,setting,field,property,'
        'function,method,module,argument,parameter,variable,constant,class,schema,invoke,enum}')
        or lead like any (array['%for key', '%missing key', '%required key', '%import name'])
        or after like ' is not defined%'
    then
        return case
            -- Two connections raced to add a row to this catalog.
            when quoted like 'pg%nsp_index' then 'own'
            when quoted like any (array['% %', '%/%']) then 'value'
            else 'name'
        end;
    elsif label = any (labels) then
        if rtrim(before) <> lead or label = any ('{error,message,code,reason}') then
            return 'own';
        end if;
    elsif label like any (array['%error', '%exception']) then
        -- An exception's argument is its message, unless a sentence goes on from it.
        if rtrim(before) <> lead and label not in ('valueerror', 'syntaxerror')
            and left(after, 2) collate "C" not between ' a' and ' z'
        then
            return 'own';
        end if;
    end if;

    return case
        when left(quoted, 2) = any (array['{"', '{''', '[{', e'{\\'])
            or label = any ('{returned,said,says,replied,responded,answered}')
            -- Google names the limit that was met, and Guzzle quotes the status.
            or lead like any (array['% and limit', '%quota limit', '%resulted in a'])
            or before || after = '' and quoted like '% %'
        then 'own'
        -- After a status or an errno, as in (111, 'Connection refused').
        when label = '' and before ~ '(?:[(][0-9-]+,|, [45][0-9][0-9],|(?:^|: |http |status |code )[1-5][0-9][0-9]:?) $'
        then 'own'
        else 'value'
    end;
end
$$;
