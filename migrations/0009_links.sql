-- The Issues from which a search for cycles starts, so that it reads none of the finished ones.
create index issues_blocked on issues (company_id)
    where archived_at is null and finished_at is null and (blocked_by <> '{}' or wait ->> 'reason' = 'Cycle');
