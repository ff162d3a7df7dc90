-- Masks the start of a longer text, and keeps at most max_bytes. The @ completes a URL cut within its password, and
-- the last 64 bytes go because they may hold the start of a key, too short to be recognized.
create or replace function mend._mask_start(raw text, max_bytes integer)
returns text
language plpgsql immutable parallel safe
as $$
declare
    masked constant text := mend._mask(raw || '@');
begin
    return mend._fit(masked, least(max_bytes, greatest(octet_length(masked) - 64, 0)));
end
$$;
