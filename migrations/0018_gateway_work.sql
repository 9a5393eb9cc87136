-- What the gateways have to do. This adds model checks and the end of MCP sessions, and leaves paused calls out.
create or replace function errands() returns table (company_id uuid, errand text, due_at timestamptz)
language sql volatile security definer
begin atomic
    select * from (
        select n.company_id, 'notify', min(n.due_at) from next_notifications() n group by 1
        union all
        select a.company_id, 'call', min(coalesce(a.started_at + interval '6 minutes', a.resolved_at))
        from (  -- an Issue's later calls wait for its first
            select distinct on (p.company_id, p.subject) p.company_id, p.started_at, p.resolved_at, p.paused
            from approvals p where p.status = 'approved' and p.settled_at is null and p.target is null
            order by p.company_id, p.subject, p.position
        ) a
        where a.started_at is not null or not a.paused group by 1
        union all
        select m.company_id, 'models', min(m.due_at) from model_checks m where m.due_at <= (select clock()) group by 1
        union all
        select s.company_id, 'sessions', min(s.due_at) from unused_mcp_sessions() s group by 1
    ) e
    where not exists (select from companies c join bindings b using (namespace) where c.id = e.company_id and b.stale);
end;
