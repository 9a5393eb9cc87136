"""The gateway treats a stopped Company as it does a suspended one."""

from dataclasses import replace

from kubefirm.rules.entities import Stop
from kubefirm.store.work import companies
from tests.gateway.harness import until


async def stopped_company(gateway):
    firm = await gateway.new_company()
    async with firm.controller.transaction(firm.id) as tx:
        await companies.save(tx, firm.company, replace(firm.company, stop=Stop(by="ada", at=tx.now)))
    return firm


async def post(gateway, path, token, body):
    async with gateway.http.post(path, json=body, headers={"Authorization": f"Bearer {token}"}) as reply:
        return reply.status, await reply.json()


async def test_a_trigger_files_its_issue_and_says_that_it_waits(gateway):
    firm = await stopped_company(gateway)
    answers = []

    async def is_known():  # the gateway lists the triggers once a second
        answers.append(await post(gateway, f"/hooks/{firm.id.hex}/alert", firm.tokens["trigger"], {"title": "Disk"}))
        return answers[-1][0] != 401

    await until(is_known)
    status, answer = answers[-1]
    assert (status, answer["message"]) == (201, "Company acme is stopped. The Issue waits until it resumes.")


async def test_no_document_is_embedded_for_money(gateway):
    firm, body = await stopped_company(gateway), {"embedder": "openai/standin", "texts": ["Hello"]}
    status, answer = await post(gateway, f"/internal/embeddings/{firm.id}", firm.tokens["embedder"], body)
    assert (status, answer["error"]["code"]) == (409, "Stopped")
