-- Text that a guardrail keeps from a provider's embedder has no vector, and is found by its words. `withheld` is
-- "EMBEDDER REVISION": it is not offered again until the embedder or the company's revision is another.

alter table memories add withheld text;
alter table chunks add withheld text;
alter table documents add withheld text;  -- that of its chunks, if any is
create index documents_withheld on documents (company_id) where withheld is not null;
grant update (withheld) on memories, chunks to pg_database_owner;

create or replace function unembedded(wanted text) returns setof uuid language sql volatile security definer
begin atomic
    select c.id from companies c join (
        select d.company_id, null as withheld from documents d
        where d.status <> 'failed' and (d.embedder < wanted or d.embedder > wanted)
        union
        select d.company_id, d.withheld from documents d where d.withheld is not null
        union
        select m.company_id, m.withheld from memories m
        where m.superseded_at is null and (m.embedder < wanted or m.embedder > wanted)
          and coalesce(m.expires_at > clock(), true)
    ) lacking on lacking.company_id = c.id
    where c.archived_at is null and lacking.withheld is distinct from wanted || ' ' || c.revision
    group by c.id;
end;
