-- The steps that a swept row's task left done outlast the task, so that the row is not started afresh in silence.

alter table mend._swept_row add column unreported_steps text;
