create table stories (
    id bigint generated always as identity primary key,
    title text not null,
    summary text,
    last_enriched_at timestamptz
);

create view stories_to_summarize with (security_invoker) as
select id, title, last_enriched_at from stories where summary is null;

select mend.create_sweep('summaries', 'stories_to_summarize', attempted_at_column => 'last_enriched_at');
