-- What people ask for through the inbox: stops, one more run, and corrections of estimates.

alter table companies
    add column stop   jsonb,  -- who stopped it, when and why
    add column policy text;   -- the epoch of the admission policy when its inbox was last read
alter table agents add column stop jsonb;
alter table issues
    add column stop      jsonb,
    add column follow_up jsonb;  -- a comment or retry that came too late for the brief of its live run

-- A correction is two events: one takes back what was booked, and one books the real charge. They have the day of the
-- estimate, and no tokens. Nothing here reads the table: the old check has held for all of its rows.
alter table cost_events
    add column corrects     uuid,  -- the estimate
    add column corrected_by text,
    drop constraint cost_events_amount_usd_check,
    add constraint only_corrections_are_negative check (amount_usd >= 0 or corrects is not null) not valid;

-- A correction is not a call.
create or replace function roll_up() returns trigger language plpgsql as $$
begin
    insert into daily_costs as d
    select e.company_id, s.scope, e.day, coalesce(s.subject, ''), count(*) filter (where e.corrects is null),
           sum(e.input_tokens), sum(e.output_tokens), sum(e.amount_usd), sum(e.amount_usd * e.estimated::int),
           sum(e.amount_usd * e.reported::int), sum(e.amount_usd * e.platform::int)
    from booked e, lateral (
        values ('model', e.model), ('agent', e.agent_id::text),
               ('issue', (select issue_id::text from heartbeat_runs where id = e.run_id))) s (scope, subject)
    group by 1, 2, 3, 4
    on conflict (company_id, scope, day, subject) do update set
        calls = d.calls + excluded.calls,
        input_tokens = d.input_tokens + excluded.input_tokens,
        output_tokens = d.output_tokens + excluded.output_tokens,
        amount_usd = d.amount_usd + excluded.amount_usd,
        estimated_usd = d.estimated_usd + excluded.estimated_usd,
        reported_usd = d.reported_usd + excluded.reported_usd,
        platform_usd = d.platform_usd + excluded.platform_usd;
    return null;
end $$;
