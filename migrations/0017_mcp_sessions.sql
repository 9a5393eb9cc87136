-- A run keeps one session with each MCP server, which every gateway uses.

create table mcp_sessions (
    company_id       uuid not null references companies,
    run_id           uuid not null,
    server           text not null,
    fingerprint      text not null,  -- of the URL and the headers; the session's id is sent with no others
    url              text not null,  -- the Agent may have another by the time that the session is ended
    headers_secret   text,
    protocol_version text not null,
    session_id       text,           -- null if the server keeps no sessions
    state_lost       boolean not null,  -- it replaces an earlier session, and the agent has not been told
    end_attempts     integer not null default 0,
    retry_at         timestamptz,
    primary key (run_id, server, fingerprint),
    foreign key (company_id, run_id) references heartbeat_runs (company_id, id)
);
create index mcp_sessions_by_company on mcp_sessions (company_id);
call confine('mcp_sessions', 'select, insert, update, delete');

-- A session outlives its run while a call that the run asked for may still be made in it.
create function unused_mcp_sessions()
returns table (company_id uuid, run_id uuid, server text, fingerprint text, due_at timestamptz)
language sql stable
begin atomic
    select s.company_id, s.run_id, s.server, s.fingerprint, coalesce(s.retry_at, r.completed_at)
    from mcp_sessions s join heartbeat_runs r on r.id = s.run_id
    where r.completed_at is not null and not exists (
        select from approvals p
        where p.company_id = s.company_id and p.run_id = s.run_id and p.action_type = 'tool_call'
          and p.status in ('pending', 'approved') and p.settled_at is null
          and starts_with(p.payload ->> 'tool', s.server || '__'));
end;

-- A trigger, so that it also works when a replica of the previous release ends the run.
create function announce_unused_mcp_sessions() returns trigger language plpgsql as $$
begin
    if exists (select from mcp_sessions where run_id = new.id) then
        notify kubefirm_errands;
    end if;
    return null;
end $$;

create trigger announce_unused_mcp_sessions after update of completed_at on heartbeat_runs for each row
    when (old.completed_at is null and new.completed_at is not null)
    execute function announce_unused_mcp_sessions();
