-- A filter that matches little must not go through all of a company's history to find that out.

create index activity_by_actor on activity_log (company_id, actor_name, position);
create index activity_by_action on activity_log (company_id, action text_pattern_ops);
create index approvals_by_status on approvals (company_id, status, position);
create index approvals_about on approvals (company_id, subject);
create index issues_by_assignee on issues (company_id, assignee, position);
create index issues_ever_not_completed on issues (company_id, status, position) where status <> 'completed';
create index memories_by_agent on memories (agent_id, created_at);
create index memories_by_key on memories (company_id, key, created_at) where key is not null;
create index runs_dry on heartbeat_runs (company_id, created_at, id) where status = 'dry_run';
