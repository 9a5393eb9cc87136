-- Providers that are unavailable. A gateway raises the revision with each change, so that all replicas learn of it.
alter table companies add column outages jsonb not null default '[]';
grant update (outages) on companies to pg_database_owner;

-- The run's latest model call, if it failed. It decides whether a failure of the run uses an attempt.
alter table heartbeat_runs add column failed_call jsonb;

create index issues_awaiting_provider on issues (company_id, assignee) where wait ->> 'reason' = 'ProviderUnavailable';

-- What it takes to end a hold whose gateway has died.
alter table holds
    add column gateway  text default current_setting('application_name'),  -- POD/PROCESS
    add column taken_at timestamptz default clock(),
    add column ended_at timestamptz,  -- when that gateway was found dead
    add column estimate jsonb;        -- for a stream: what bounds its cost more tightly than the hold
grant update (estimate) on holds to pg_database_owner;

-- Calls that wait for held money. Each gateway has a queue for each limit, and its row stands for the first call in it.
create table hold_queues (
    id         uuid primary key,
    company_id uuid not null references companies,
    scope      text not null,
    subject_id uuid not null,
    title      text not null,  -- of the limit
    since      timestamptz not null,
    expires_at timestamptz not null
);
create index hold_queues_by_company on hold_queues (company_id);
call confine('hold_queues', 'select, insert, update, delete');

-- Steps name the provider that was called.
alter table steps add column provider text;

create or replace function record(company uuid, said jsonb, done jsonb) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
begin
    perform enter(company, false);
    insert into messages (company_id, conversation_id, run_id, digest, role, content, tool_calls, tool_call_id)
    select company, (select conversation_id from heartbeat_runs where id = m.run_id), m.run_id, m.digest, m.role,
           m.content, m.tool_calls, m.tool_call_id
    from jsonb_populate_recordset(null::messages, said) m
    on conflict do nothing;

    insert into steps (company_id, run_id, key, type, name, input, output, model, input_tokens, output_tokens,
                       latency_ms, success, error, served, provider)
    select company, s.run_id, s.key, s.type, s.name, s.input, s.output, s.model, s.input_tokens, s.output_tokens,
           s.latency_ms, s.success, s.error, s.served is true, s.provider
    from jsonb_populate_recordset(null::steps, done) s
    -- A conversation shows the gateway's own calls again, under names that clients prefix and respell.
    where s.type = 'model' or s.served or not exists (
        select from steps g
        where g.run_id = s.run_id and g.served
          and '__' || translate(s.name, './', '__') like '%\_\_' || translate(g.name, './%\', '____'))
    on conflict do nothing;

    -- To the second; and a row that another writer has locked is being moved on already.
    update conversations set last_activity_at = clock() where id = any (array(
        select v.id from conversations v
        where v.id = any (array(
            select conversation_id from heartbeat_runs
            where id = any (array(select (step ->> 'run_id')::uuid from jsonb_array_elements(done) step))))
          and v.last_activity_at < clock() - interval '1 second'
        for no key update skip locked));
end $$;
