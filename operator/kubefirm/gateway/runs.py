"""The routes with which a run starts, reads its brief, sends its log and reports its result."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from kubefirm import logs
from kubefirm.api.adapters import Adapter
from kubefirm.api.fields import Model, span
from kubefirm.gateway.auth.run_tokens import authenticate, live_run, request_token
from kubefirm.gateway.http.bodies import read_body, validated
from kubefirm.gateway.http.errors import HttpError, json_response, run_ended
from kubefirm.gateway.metering.ledger_client import wait_until_settled
from kubefirm.gateway.retrieval.search import RETRIEVAL
from kubefirm.kube import token_reviews
from kubefirm.kube.client import PODS, Kube, Object
from kubefirm.rules import tokens
from kubefirm.rules.billing import holds, outages, prices, routing
from kubefirm.rules.tokens import Bearer
from kubefirm.rules.work import pods
from kubefirm.rules.work.results import Result
from kubefirm.store.database import Database, Transaction
from kubefirm.store.work import agents, briefs, companies, runs
from kubefirm.usecases.end_run import end_run
from kubefirm.usecases.start_run import start_run
from kubefirm_adapters import wire

RESULT_LIMIT = 2**20


class Output(Model):
    """The end of a pod's output so far."""

    log: Annotated[str, Field(max_length=2 * wire.LOG_LIMIT)]


class RunRoutes:
    def __init__(self, database: Database, kube: Kube, signing_key: bytes) -> None:
        self._database, self._kube, self._signing_key = database, kube, signing_key

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(wire.START, self._start),
            web.get(wire.BRIEF, self._brief),
            web.post(wire.LOG, self._log),
            web.post(wire.RESULT, self._result),
        ]

    async def _start(self, request: web.Request) -> web.Response:
        """Trades a pod's identity for its run's token. The first pod of the Job wins, and may ask again."""
        pod = await self._authenticate_pod(request_token(request))
        pod_uid = pod["metadata"]["uid"]
        not_a_run = HttpError(403, "NotARun", "This pod does not belong to a run's Job.")
        if (company_id := await companies.id_in(self._database, pod["metadata"]["namespace"])) is None:
            raise not_a_run
        job = pods.job_of(pod) or ""
        memories = await request.app[RETRIEVAL].for_brief(company_id, job)  # it may wait, so not under the lock
        async with self._database.transaction(company_id) as tx:
            if (run := await runs.of_job(tx, job)) is None:
                raise not_a_run
            logs.set_run(tx.namespace, run.id)
            if not run.live:
                raise run_ended()
            if run.pod_uid not in (None, pod_uid):
                raise HttpError(409, "RunTaken", "Another pod has taken this run.")
            spec = await agents.spec_of_run(tx, run)
            model = await _model_info(tx, spec.adapter)
            if run.started_at:
                brief = await runs.brief(tx, run.id)
            else:
                brief = await briefs.compose(
                    tx,
                    run_id=run.id,
                    attempt=run.attempt,
                    trigger=run.triggered_by,
                    agent_id=run.agent_id,
                    spec=spec,
                    issue_id=run.issue_id,
                    memories=memories,
                )
                await start_run(tx, run, pod_uid=pod_uid, limit=span(spec.timeout), brief=brief)
        return json_response(
            {
                "token": tokens.for_run(self._signing_key, Bearer(company_id, run.id)),
                "brief": brief,
                "adapter": spec.adapter.to_json(),
                "model": model,
                "workspace": spec.workspace and spec.workspace.to_json(),
                "timeoutSeconds": ((run.started_at or tx.now) + span(spec.timeout) - tx.now).total_seconds(),
            }
        )

    async def _authenticate_pod(self, token: str) -> Object:
        match await token_reviews.owner(self._kube, token, audience=wire.AUDIENCE):
            case token_reviews.TokenOwner(
                namespace,
                extra={"authentication.kubernetes.io/pod-name": [name], "authentication.kubernetes.io/pod-uid": [uid]},
            ):
                pod = await self._kube.get(PODS, namespace, name)
                if pod and pod["metadata"]["uid"] == uid:
                    return pod
        raise HttpError(401, "BadToken", f"This is not a pod's token for the audience {wire.AUDIENCE}.")

    async def _brief(self, request: web.Request) -> web.Response:
        bearer = authenticate(request, self._signing_key)
        async with self._database.transaction(bearer.company_id, lock=False) as tx:
            run = await live_run(tx, bearer)
            return json_response(await runs.brief(tx, run.id))

    async def _log(self, request: web.Request) -> web.Response:
        bearer = authenticate(request, self._signing_key)
        data = await read_body(request, bearer.company_id, limit=RESULT_LIMIT)
        output = validated(Output, data, name="log", reason="BadResult")
        async with self._database.transaction(bearer.company_id, lock=False) as tx:
            if not await runs.save_log(tx, bearer.run_id, output.log):
                raise run_ended()
        return json_response({})

    async def _result(self, request: web.Request) -> web.Response:
        bearer = authenticate(request, self._signing_key)
        data = await read_body(request, bearer.company_id, limit=RESULT_LIMIT)
        result = validated(Result, data, name="result", reason="BadResult")
        await wait_until_settled(self._database, bearer)
        async with self._database.transaction(bearer.company_id) as tx:
            logs.set_run(tx.namespace, bearer.run_id)
            if not await end_run(tx, bearer.run_id, result, by_agent=True):
                raise run_ended()
        return json_response({})


async def _model_info(tx: Transaction, adapter: Adapter) -> wire.Model | None:
    if adapter.model is None or adapter.api is None or (company := await companies.load(tx)) is None:
        return None
    try:
        targets = routing.targets(adapter, adapter.api, company.providers, adapter.model)
        route, name, fallback = outages.in_order(targets, company.outages, now=tx.now)[0]
        window = routing.tariff(route, name, company.overruns, now=tx.now).context_window
    except routing.NoRoute:  # an edit came after its dispatch, and its first call will say what is wrong
        return None
    cap = holds.default_caps(window)[0]
    model = wire.Model(wireFormat="chat", contextWindow=window, maxOutputTokens=cap, fallback=fallback)
    if route.api == "anthropic":
        model["wireFormat"] = "messages"
    elif prices.vendor_of(route).prefers_responses:
        model["wireFormat"] = "responses"
    return model
