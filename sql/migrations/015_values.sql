-- Types for values that were packed into a string, or carried in a queue's row.

create type mend._scope as (org text, site text);

create type mend._classification as (class text, rule text);
create type mend._ranked_rule as (rank integer, class text, rule text);

alter type mend._report drop attribute matched, add attribute cached mend._classification;

delete from mend._familiar_error where true;
alter table mend._familiar_error drop column matched, add column class text not null, add column rule text;
