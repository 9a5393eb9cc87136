-- An approved tool call whose Company, Agent or Issue is stopped is set aside, so that no gateway polls for it.

alter table approvals
    add column paused     boolean not null default false,
    add column resumed_at timestamptz;
grant update (paused, resumed_at) on approvals to pg_database_owner;

-- The gateway decides whether a call may be made, and pauses it again if not. Both hold the company's lock.
create function resume_calls() returns trigger language plpgsql as $$
declare
    company uuid;
begin
    if tg_table_name = 'companies' then
        company := new.id;
    else
        company := new.company_id;
    end if;
    update approvals set paused = false, resumed_at = clock()
    where company_id = company and status = 'approved' and settled_at is null and paused;
    if found then
        notify kubefirm_errands;
    end if;
    return null;
end $$;

create trigger resume_calls after update of wait, archived_at on companies for each row
    when (old.archived_at is distinct from new.archived_at
          or old.wait is distinct from new.wait and 'true' in (old.wait ->> 'stops_runs', new.wait ->> 'stops_runs'))
    execute function resume_calls();

create trigger resume_calls after update of wait, archived_at on agents for each row
    when (old.archived_at is distinct from new.archived_at
          or old.wait is distinct from new.wait and 'true' in (old.wait ->> 'stops_runs', new.wait ->> 'stops_runs'))
    execute function resume_calls();

create trigger resume_calls after update of wait, archived_at on issues for each row
    when (old.archived_at is distinct from new.archived_at
          or old.wait is distinct from new.wait and 'true' in (old.wait ->> 'stops_runs', new.wait ->> 'stops_runs'))
    execute function resume_calls();
