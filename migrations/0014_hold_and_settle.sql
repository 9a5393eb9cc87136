-- Where a model call's money is reserved, and where its cost is booked. `hold_calls` and `settle_calls` are the way in.
-- They replace `post`, which stays for one release: during an upgrade, the old gateways still settle through it.

-- A run's token is valid only while this holds.
create function is_running(status text, deadline timestamptz, now timestamptz) returns boolean language sql immutable
    return status = 'running' and deadline > now;

-- Holds the worst case of each call against every limit that applies to it, or holds nothing and says why.
--   run_id    null for embedding outside any run, which only the company's and the platform's limits bound
--   revision  what the gateway's prices and plan were read at; null for a reported cost, which has been
--             spent already and so is held whether it fits or not
create or replace function hold(company uuid, company_revision integer, today date, calls jsonb) returns jsonb
language plpgsql as $$
declare
    now    timestamptz := clock();
    answer jsonb;
begin
    with call as (
        select c.*, c.revision is not null as checked, r.agent_id, r.lineage, r.usage_plan, r.has_problem,
               least(r.deadline, now + interval '1 hour') as deadline,
               case when c.run_id is not null and (r.live is null or c.revision is not null and not r.live) then 'over'
                    when c.revision <> company_revision + coalesce(r.revision, 0) then 'stale' end as fault
        from rows from (jsonb_to_recordset(calls) as (
            id uuid, run_id uuid, revision integer, provider text, platform boolean, model text, input_tokens bigint,
            output_tokens bigint, amount_usd numeric, prices jsonb, estimate jsonb)) with ordinality c
        left join lateral (
            select r.agent_id, r.lineage, r.deadline, a.usage_plan, a.revision,
                   is_running(r.status, r.deadline, now) as live,
                   r.failed_call is not null or r.wait is not null as has_problem
            from heartbeat_runs r join agents a on a.id = r.agent_id
            where r.id = c.run_id and r.company_id = company limit 1
        ) r on true
    ), need as (
        select a.scope, a.subject_id, a.name, a.period, a.ceiling, a.spent, a.held, array_agg(c.id) as call_ids,
               sum(in_unit(a.scope, c.amount_usd, c.input_tokens + c.output_tokens)) as needed,
               bool_or(c.checked) as checked
        from call c, accounts(company, today, array[c.agent_id], c.lineage, c.run_id) a
        where (a.scope <> 'platform' or c.platform) and (c.checked or a.scope not in ('requests', 'tokens'))
        group by 1, 2, 3, 4, 5, 6, 7
    ), refusal as (
        select jsonb_build_object('verdict', fault) as why from call where fault is not null
        union all
        -- Amounts as text, since a JSON number would reach the gateway as a float.
        select jsonb_build_object('verdict', 'short', 'accounts', jsonb_agg(jsonb_build_object(
            'scope', scope, 'subject_id', subject_id, 'name', name, 'period', period,
            'ceiling', ceiling::text, 'spent', spent::text, 'held', held::text)))
        from need where checked and spent + held + needed > ceiling having count(*) > 0
        limit 1
    ), taken as (
        insert into balances as b (company_id, scope, subject_id, period, held)
        select company, scope, subject_id, period, needed from need where not exists (select from refusal)
        on conflict (subject_id, scope, period, company_id) do update set held = b.held + excluded.held
        returning b.id, b.scope, b.subject_id
    ), held as (
        insert into holds (id, company_id, agent_id, run_id, provider, model, input_tokens, output_tokens, amount_usd,
                           prices, platform, usage_plan, day, balance_ids, deadline, estimate)
        select c.id, company, c.agent_id, c.run_id, c.provider, c.model, c.input_tokens, c.output_tokens, c.amount_usd,
               c.prices, c.platform, case when c.checked then c.usage_plan end, today, t.balance_ids, c.deadline,
               c.estimate
        from call c join (
            select call_id, array_agg(taken.id) as balance_ids
            from taken join need using (scope, subject_id), unnest(call_ids) call_id group by 1
        ) t on t.call_id = c.id
    )
    select coalesce((select why from refusal), jsonb_agg(jsonb_build_object(
        'verdict', 'held', 'seconds', extract(epoch from deadline - now), 'has_problem', has_problem)
        order by ordinality))
    into answer from call;
    return answer;  -- an array if they are held
end $$;

-- Frees holds, books what their calls cost, and returns those that it found. Whoever comes second finds no hold, and
-- books nothing.
--   billed      false if the provider charges nothing for the call
--   amount_usd  null if nothing is known about the call; the whole hold is then booked, as an estimate
create or replace function settle(company uuid, calls jsonb) returns uuid[] language plpgsql as $$
declare
    found_ids uuid[];
begin
    with call as (
        select distinct on (id) * from rows from (jsonb_to_recordset(calls) as (
            id uuid, billed boolean, amount_usd numeric, input_tokens bigint, output_tokens bigint, prices jsonb,
            cache_read_tokens bigint, cache_write_tokens bigint, reasoning_tokens bigint, reported boolean,
            estimated boolean))
            with ordinality c
        order by id, ordinality
    ), freed as (
        delete from holds where id = any (array(select id from call)) and company_id = company returning *
    ), event as (
        select h.id, h.agent_id, h.run_id, h.provider, h.model, h.platform, h.usage_plan, h.day, h.balance_ids,
               h.amount_usd as held_usd, h.input_tokens + h.output_tokens as held_tokens, c.billed,
               c.amount_usd is null or c.estimated is true as estimated,
               coalesce(c.amount_usd, h.amount_usd) as amount_usd,
               coalesce(c.input_tokens, h.input_tokens) as input_tokens,
               coalesce(c.output_tokens, h.output_tokens) as output_tokens, coalesce(c.prices, h.prices) as prices,
               c.cache_read_tokens, c.cache_write_tokens, c.reasoning_tokens, c.reported
        from freed h join call c using (id)
    ), moved as (
        update balances b set (held, spent) = (
            select b.held - sum(in_unit(b.scope, held_usd, held_tokens)),
                   b.spent + sum(billed::integer * in_unit(b.scope, amount_usd, input_tokens + output_tokens))
            from event where b.id = any (balance_ids))
        where b.id = any (array(select unnest(balance_ids) from event))
    ), summed as (
        update heartbeat_runs r set (cost_usd, tokens_used) = (
            select r.cost_usd + sum(amount_usd), r.tokens_used + sum(input_tokens + output_tokens)
            from event where billed and run_id = r.id)
        where r.id = any (array(select run_id from event where billed))
    ), booked as (
        insert into cost_events (
            id, company_id, agent_id, run_id, provider, model, input_tokens, output_tokens, cache_read_tokens,
            cache_write_tokens, reasoning_tokens, amount_usd, prices, estimated, reported, platform, usage_plan, day)
        select id, company, agent_id, run_id, provider, model, input_tokens, output_tokens,
               coalesce(cache_read_tokens, 0), coalesce(cache_write_tokens, 0), coalesce(reasoning_tokens, 0),
               amount_usd, prices, estimated, reported is true, platform, usage_plan, day
        from event where billed
    )
    select array_agg(id) into found_ids from event;
    return found_ids;
end $$;

-- The verdict on a call that must let an older one go first, because that one waits for money under one of its limits.
--   since     when the call began to wait; null for a new one
--   queue_id  the queue that it is first in
create function behind(company uuid, call jsonb) returns jsonb language sql volatile
begin atomic
    select jsonb_build_object('verdict', 'behind', 'scope', q.scope, 'subject_id', q.subject_id, 'title', q.title)
    from hold_queues q, heartbeat_runs r
    where q.company_id = company and r.id = (call ->> 'run_id')::uuid and call -> 'takes_turns' = 'true'
      and q.expires_at > clock() and q.id is distinct from (call ->> 'queue_id')::uuid
      and q.since < coalesce((call ->> 'since')::timestamptz, 'infinity')
      and q.subject_id = any (r.lineage || array[company, r.agent_id, r.id])
      and (q.scope <> 'platform' or call -> 'platform' = 'true') and is_running(r.status, r.deadline, clock())
    order by q.since limit 1;
end;

-- Locks the company, and gives a verdict on each call. Calls that arrive together share one round trip, one commit
-- and, unless money is short, one statement.
create function hold_calls(company_id uuid, calls jsonb, out verdicts jsonb)
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
    company record;
    today   date;
    call    jsonb;
begin
    perform set_config('kubefirm.company', company_id::text, true);
    select revision, timezone, earliest_day into company from companies c where c.id = company_id for no key update;
    today := today(company.timezone, company.earliest_day);
    if not exists (select from hold_queues q where q.company_id = hold_calls.company_id and q.expires_at > clock()) then
        verdicts := hold(company_id, company.revision, today, calls);
        if jsonb_typeof(verdicts) = 'array' or jsonb_array_length(calls) = 1 then
            verdicts := '[]' || verdicts;
            return;
        end if;
    end if;
    verdicts := '[]';
    for call in select jsonb_array_elements(calls) loop
        verdicts := verdicts
            || coalesce(behind(company_id, call), hold(company_id, company.revision, today, jsonb_build_array(call)));
    end loop;
end $$;

-- Locks the company, books what the calls cost, and returns the ids of the holds that it found.
create function settle_calls(company_id uuid, calls jsonb) returns uuid[]
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
begin
    perform set_config('kubefirm.company', company_id::text, true);
    perform from companies c where c.id = company_id for no key update;
    return settle(company_id, calls);
end $$;
