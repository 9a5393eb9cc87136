-- Calls that cost more than their holds. The gateway raises the revision with each, so that no replica takes another
-- hold on the old terms.
alter table companies add column overruns jsonb not null default '[]';
grant update (overruns, revision) on companies to pg_database_owner;

-- The controller adds a row for each model that an Agent uses. A gateway asks the provider when it retires.
create table model_checks (
    company_id uuid not null references companies,
    provider   text not null,
    server     text not null,  -- a fingerprint of the provider's URL and vendor
    model      text not null,
    retirement jsonb,
    due_at     timestamptz not null default clock(),
    primary key (company_id, provider, server, model)
);
create index model_checks_by_due_at on model_checks (due_at);
call confine('model_checks', 'select, update, delete');

-- Has the controller list each company's models again: a self-hosted server no longer has a vendor's prices.
update companies set assessed_on = null;

-- The API server checks the adapter type against operator/kubefirm/api/adapters.py, so a new type needs no migration.
alter table agents drop constraint agents_adapter_type_check;
