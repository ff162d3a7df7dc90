create or replace function mend._check_fingerprint(fingerprint text) returns void
language plpgsql stable as $$
begin
    perform mend._require(
        fingerprint collate "C" ~ '^[0-9a-f]{16}$', 'fingerprint', fingerprint,
        '16 hexadecimal digits, as mend.causes lists them');
end;
$$;
