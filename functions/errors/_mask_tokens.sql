-- Masks secrets that their issuers made recognizable. The prefixes are listed, because by shape alone a key cannot
-- be told from an id such as cus_... or req_...
create or replace function mend._mask_tokens(raw text)
returns text
language sql immutable parallel safe
as $$
    -- The lists keep ordinary text from the regex, so a new prefix needs a part of itself in one of them.
    -- In the list for underscores, ! stands for one.
    select case when octet_length(raw) >= 16 and raw collate "C" ~ '[A-Za-z0-9_*/+.~-]{16}' and (
        raw like any(array['%eyJ%', '%ZXlK%', '%GR13%', '%dapi%', '%cmVm%', '%EZ_K%', '%bot%:%', '%~%'])
        or strpos(raw collate "C", 'A') > 0 and raw like any(array[
            '%AIza%', '%A_IA%', '%AA%', '%ACCA%', '%ATAT%', '%ABSK%', '%AKCp%', '%LTAI%', '%A3%'])
        or strpos(raw collate "C", '_') > 0 and replace(raw collate "C", '_', '!') like any(array[
            '%sk!%', '%gh_!%', '%pat!%', '%glc!%', '%glsa!%', '%shp%', '%pscale!%', '%sntry%', '%sec!%', '%secret!%',
            '%v1!%', '%fo1!%', '%lsv2!%', '%fm%!%', '%!live!%', '%!test!%', '%k!prod!%', '%hf!%', '%org!%',
            '%npm!%', '%n!api!%', '%ntn!%', '%pnu!%', '%r8!%', '%rdme!%', '%gems!%', '%s_p!%', '%sm!%', '%JARS!%',
            '%K!%', '%figd!%', '%nfp!%', '%phx!%', '%!mmk%'])
        or strpos(raw collate "C", '-') > 0 and raw like any(array[
            '%k-%', '%K-%', '%gl%-%', '%xox%', '%pp-%', '%x-%', '%ib-%', '%X-%', '%U-%', '%I-%', '%Y-%', '%pi-%',
            '%sq0%', '%-u%', '%pat-%', '%key-%', '%xai-%', '%pul-%', '%ico-%', '%p8e-%', '%s4t2%'])
        or strpos(raw collate "C", '.') > 0 and raw like any(array[
            '%ya29.%', '%SG.%', '%hv_.%', '%dp.%', '%dt0c%', '%sl.%', '%v1.%', '%pat%.%', '%sat.%',
            '%.G_____.%', '%.X_____.%', '%.Y_____.%'])
        or strpos(raw collate "C", '/') > 0 and raw like any(array['%1//0%', '%s/T%', '%s/E%', '%hook%']))
    then mend._mask_matches(raw, $re$(?x)
        (?: \m | \\[nt] | %[23][0-9A-F] ) (?:
            # Prefixes that no word or name begins with.
              (?: eyJ | ZXlK | ops_eyJ | sk-(?: proj|ant|svcacct|admin|or|lf)- | [sr]k_(?: live|test|prod)_ | whsec_
                | github_pat_ | gl(?: pat|dt|ft|rt|cbt|ptt|imt|oas|soat|ffct|agent)- | gl(?: c|sa)_ | GR1348941
                | xox[a-z][.-] | xapp- | AIza | ya29\. | GOCSPX- | 1//0 | SG\. | xkeysib- | hv[sbr]\. | dp\.[ps][ta]\.
                | pypi-Ag | pscale_ | sntry[su]_ | sq0[a-z]{3}- | sb_secret_ | HRKU- | PMAK- | NRAK- | FLWSECK
                | AGE-SECRET-KEY- | ATATT | ABSK | EAA[ACM] | dt0c01\. | sha256~ | fo1_ | fm[12][ar]?_ | fio-u- | tk-us-
                | bedrock-api-key- | v1\.0-[0-9a-f]{12} | [ps]at\.[\w-]{12}[\w-]*\.[A-Za-z0-9]{12}
                | (?: duffel|shippo)_(?: live|test)_ | lsv2_ | pat-(?: na|eu)1- | tskey- | nvapi- | sl\.[uAB]
                | atlasv1\. | [\w.~]{3}[0-9]Q~ | [0-9]{6}[0-9]*[:]AA | bot[0-9]{6}[0-9]*: )
              [\w.+/~*=-]{10} (?: [\w.+/~*=-] | \\/ )*
            # Prefixes that also begin names, such as npm_config_registry, need a long unbroken tail.
            | (?: (?: gh[pousr]|hf|api_org|npm|gsk|shp(?: at|ca|pa|ss)|do[opr]_v1|lin_api|ntn|secret|pnu|r8|rdme
                    |rubygems|sbp|sgp|sk|sm_[aps]at|CLOJARS|dckr_pat|figd|nfp|phx)_
                | (?: sk|xai|pplx|pul|ico|p8e|key|API|s-s4t2(?: ud|af))- | dapi | AKCp | cmVmd | LTAI | EZ[AT]K )
              [A-Za-z0-9*]{16} [\w*-]*
            | (?: A[KSB]IA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16} | A3-[A-Z0-9]{6,}-[A-Z0-9-]+ | [A-Za-z0-9]{6}_[A-Za-z0-9]+_mmk
            | [0-9a-f]{12}[0-9a-f]*-us[0-9]+ | pat[A-Za-z0-9]+\.[0-9a-f]{12}[0-9a-f]*
            | [MNO][TDjz][\w]+\.[GXY][\w-]{5}\.[\w-]{12}[\w-]* )

        # A webhook's path is its secret, and HTTP clients print it apart from the host.
        | hooks\.slack\.com/[a-z]+/[\w/+-]+
        | / (?: services/T[A-Z0-9]+/B[A-Z0-9]+ | (?: workflows|triggers)/[TE][A-Z0-9]+/[A-Z0-9]+
            | api/(?: v[0-9]+/)?webhooks/[0-9]{6}[0-9]* | webhookb2 | hooks/catch/[0-9]+ ) / [\w@/-]+

        # An encrypted private key begins with fields of its own.
        | --BEGIN\ (?:[A-Z0-9]+\ )*PRIVATE\ KEY(?:\ BLOCK)?----- (?: [\s"',]|\\+[nr])*
          (?: [A-Za-z0-9+/]{8} | Proc-Type | Version: | Comment: ) (?:-?[\w+/=\s:,\\."'()])*
        $re$, '***')
    else raw end
$$;
