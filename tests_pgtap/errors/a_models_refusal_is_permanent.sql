begin;
select no_plan();

select is(mend.classify(message), 'permanent', message)
from unnest(string_to_array(btrim($$
I'm sorry, I can't help with that
I’m sorry, but I can’t assist with that request.
ValueError: I cannot comply with this request. Please try again with another.
I'm unable to provide credentials for that account
stop_reason: refusal
unexpected response: stop_reason='refusal'
{"type": "message", "content": [], "stop_reason": "refusal"}
no text in {"finishReason": "SAFETY"}
bad answer: {"content": null, "refusal": "I won't help with this."}
The model refused to answer
$$, e'\n'), e'\n')) as message;

select is(mend.classify(message), class, message)
from (
    values
    ('no text in {"refusal": null, "finish_reason": "length"}', 'unknown'),
    ('no such story "I can''t help with that"', 'unknown'),
    ('HTTP 503: I cannot help right now', 'transient'),
    ('model server: connection refused', 'transient')
) as errors (message, class);

select * from finish();
rollback;
