-- Whether the word after "user" or "customer" goes on with the sentence, and so is nobody's name.
create or replace function mend._is_prose(word text) returns boolean
language sql immutable
as $$
    select length(word) > 5 and word like any (array['%ed', '%ing', '%ion', '%ent']) or lower(word) = any (
        '{not,is,was,has,had,does,did,must,may,can,cannot,could,with,without,for,in,on,to,or,and,already,unknown,'
        'id,name,email,limit,quota,rate,account,record,data,error,exists,lookup,sync,token,address,profile}')
$$;
