-- What a dead letter's note says of the steps that it left unfinished.
create or replace function mend._note_on_steps(id bigint, begun_step text) returns text
language sql stable as $$
    select nullif(concat_ws(' ',
        'Step ' || begun_step || ' was begun and never checkpointed, so its effect is unknown.',
        mend._doubts_in_words(id)), '');
$$;
