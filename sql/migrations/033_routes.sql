-- Where the database itself sends pages, and the requests that pg_net has yet to answer.

create table mend._route (
    target text primary key,
    url text not null,
    format text not null
);

create unlogged table mend._request (
    task_id bigint primary key,
    token bigint not null,
    request_id bigint not null,
    route text not null,
    sent_at timestamptz not null
);
