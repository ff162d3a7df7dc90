-- Where the web page is, for the links in alerts.

create table mend._dashboard (
    is_only_row boolean primary key default true check (is_only_row),
    url text not null
);
