-- Private tables, columns and types take the ordinary words of the field. No table is rewritten.

alter table mend._circuit rename column suspects to repeated_unknowns;
alter table mend._doubt rename column stand_in_id to placeholder_id;
alter table mend._doubt rename column tell_at to escalate_at;
alter table mend._echo rename column echo_id to event_id;
alter table mend._echo rename column heard_at to reported_at;
alter table mend._echo rename column is_in_order to is_swept;
alter table mend._echo rename column was_suspect to follows_unknown;
alter table mend._familiar_error rename column forget_at to expires_at;
alter table mend._familiar_error rename column likeness to cache_key;
alter table mend._incident rename column rung to target_position;
alter table mend._incident_alarm rename column look_at to check_at;
alter table mend._known_row rename column mark to row_time;
alter table mend._line rename column line_id to wait_list_id;
alter table mend._line rename column look_at to check_at;
alter table mend._look rename column looked_in to read_xact;
alter table mend._parked rename column line_id to wait_list_id;
alter table mend._queue rename column door to kind;
alter table mend._queue rename column door_opened_at to source_set_at;
alter table mend._queue rename column has_narrow_guards to has_narrow_bindings;
alter table mend._retry_budget rename column meter_id to counter_id;
alter table mend._sighting rename column sighting_id to pending_id;
alter table mend._tally rename column meter_id to counter_id;
alter table mend._tally rename column org to partition_key;
alter table mend._task rename column verdict to stop_reason;
alter type mend._call rename attribute was_suspect to follows_unknown;
alter type mend._details rename attribute mark to row_time;
alter type mend._listing rename attribute marks to row_times;
alter type mend._ruling rename attribute verdict to stop_reason;
alter type mend._table rename attribute look to read_state;
alter type mend._table rename attribute mark to row_time;

alter type mend._ruling rename to _decision;
alter type mend._traits rename to _queue_kind;
alter type mend._room rename to _capacity;
alter type mend._deed rename to _action_count;
alter type mend._part rename to _poll_phase;
alter type mend._turn rename to _run_position;
alter type mend._reach rename to _retention_rule;
alter type mend._due rename to _row_keys;
alter type mend._details rename to _row_details;
alter type mend._case rename to _cause_history;
alter type mend._reading rename to _parsed_error;
alter type mend._stalled rename to _stall_report;
alter type mend._ended rename to _ended_item_list;
alter type mend._amended rename to _amended_watch;

alter sequence mend._meter_id rename to _counter_id;

alter table mend._ladder rename to _escalation;
alter table mend._escalation rename constraint _ladder_check to _escalation_check;
alter table mend._escalation rename constraint _ladder_pkey to _escalation_pkey;
alter table mend._escalation rename constraint _ladder_queue_id_fkey to _escalation_queue_id_fkey;

alter table mend._guard rename to _breaker_binding;
alter table mend._breaker_binding rename constraint _guard_breaker_id_fkey to _breaker_binding_breaker_id_fkey;
alter table mend._breaker_binding rename constraint _guard_check to _breaker_binding_check;
alter table mend._breaker_binding rename constraint _guard_queue_id_fkey to _breaker_binding_queue_id_fkey;
alter table mend._breaker_binding rename constraint _guard_queue_id_scope_step_key to _breaker_binding_key;
alter index mend._guard_of_breaker rename to _breaker_binding_of_breaker;

alter table mend._limited rename to _limit_binding;
alter table mend._limit_binding rename constraint _limited_limit_id_fkey to _limit_binding_limit_id_fkey;
alter table mend._limit_binding rename constraint _limited_queue_id_fkey to _limit_binding_queue_id_fkey;
alter table mend._limit_binding rename constraint _limited_queue_id_scope_step_limit_id_key to _limit_binding_key;
alter index mend._limited_of_limit rename to _limit_binding_of_limit;

alter table mend._meter rename to _limit_usage;
alter table mend._limit_usage rename constraint _meter_limit_id_fkey to _limit_usage_limit_id_fkey;
alter table mend._limit_usage rename constraint _meter_pkey to _limit_usage_pkey;

alter table mend._start rename to _limit_start;
alter table mend._limit_start rename constraint _start_limit_id_fkey to _limit_start_limit_id_fkey;
alter table mend._limit_start rename constraint _start_pkey to _limit_start_pkey;

alter table mend._tally rename to _call_count;
alter table mend._call_count rename constraint _tally_pkey to _call_count_pkey;

alter table mend._echo rename to _circuit_event;
alter table mend._circuit_event rename constraint _echo_pkey to _circuit_event_pkey;
alter sequence mend._echo_echo_id_seq rename to _circuit_event_event_id_seq;

alter table mend._line rename to _wait_list;
alter table mend._wait_list rename constraint _line_pkey to _wait_list_pkey;
alter table mend._wait_list rename constraint _line_queue_id_fkey to _wait_list_queue_id_fkey;
alter index mend._line_due rename to _wait_list_due;
alter index mend._line_of_gate rename to _wait_list_of_gate;
alter sequence mend._line_line_id_seq rename to _wait_list_wait_list_id_seq;

alter table mend._parked rename to _blocked_task;
alter table mend._blocked_task rename constraint _parked_pkey to _blocked_task_pkey;

alter table mend._sighting rename to _pending_failure;
alter table mend._pending_failure rename constraint _sighting_pkey to _pending_failure_pkey;
alter index mend._sighting_order rename to _pending_failure_order;
alter sequence mend._sighting_sighting_id_seq rename to _pending_failure_pending_id_seq;

alter table mend._look rename to _read_state;
alter table mend._read_state rename constraint _look_pkey to _read_state_pkey;
alter table mend._read_state rename constraint _look_queue_id_fkey to _read_state_queue_id_fkey;

alter table mend._familiar_error rename to _error_cache;
alter table mend._error_cache rename constraint _familiar_error_pkey to _error_cache_pkey;
alter index mend._familiar_error_age rename to _error_cache_age;
alter sequence mend._familiar_error_error_id_seq rename to _error_cache_error_id_seq;

alter table mend._lingering rename to _no_progress;
alter table mend._no_progress rename constraint _lingering_pkey to _no_progress_pkey;
alter index mend._lingering_since rename to _no_progress_since;

alter table mend._rested rename to _cooled_row;
alter table mend._cooled_row rename constraint _rested_pkey to _cooled_row_pkey;
alter table mend._cooled_row rename constraint _rested_run_id_fkey to _cooled_row_run_id_fkey;

alter table mend._unsettled rename to _version_check;
alter table mend._version_check rename constraint _unsettled_pkey to _version_check_pkey;
alter table mend._version_check rename constraint _unsettled_queue_id_fkey to _version_check_queue_id_fkey;

alter table mend._suspect rename to _crash_suspect;
alter table mend._crash_suspect rename constraint _suspect_pkey to _crash_suspect_pkey;
alter index mend._suspect_queue rename to _crash_suspect_queue;
alter index mend._suspect_worker rename to _crash_suspect_worker;

alter table mend._queue rename constraint door_is_known to kind_is_known;
alter index mend._circuit_lane rename to _circuit_one_per_partition;
alter index mend._doubt_untold rename to _doubt_to_escalate;
alter index mend._doubt_stand_in rename to _doubt_placeholder;
alter index mend._incident_resting rename to _incident_auto_redrive;
alter index mend._compensation_undoer rename to _compensation_undo_queue;
alter index mend._recovery_mender rename to _recovery_queue;
alter index mend._failure_unread rename to _failure_no_fingerprint;

comment on column mend.outcome.escalation_level is '0 after a first failure, 1 once retrying, 2 and up in an incident.';

update mend._task set stop_reason = 'needs_help' where stop_reason = 'held';
update mend._pending_failure set origin = 'read' where origin = 'look';
update mend._run set pass = 'cooled' where pass = 'rested';
