"""Assembles the controller, and runs it once it is the leader. If any part fails, the process exits."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from zoneinfo import available_timezones

import aiohttp
from prometheus_client import REGISTRY

from kubefirm import tls
from kubefirm.api.fields import span
from kubefirm.api.kinds import COMPANY
from kubefirm.controller import abandoned_holds, retention
from kubefirm.controller.execution.jobs import JobExecutor
from kubefirm.controller.execution.pod_cache import PodCache
from kubefirm.controller.execution.runs import RunReconciler
from kubefirm.controller.reconcile.bindings import Locations
from kubefirm.controller.reconcile.generated_objects import GeneratedObjects
from kubefirm.controller.reconcile.reconciler import Reconciler
from kubefirm.controller.reconcile.service_accounts import ServiceAccounts
from kubefirm.controller.runtime.admission_policy import AdmissionPolicy
from kubefirm.controller.runtime.cache import Cache
from kubefirm.controller.runtime.database_outages import OutageReporter
from kubefirm.controller.runtime.secrets import SecretDirectory
from kubefirm.controller.runtime.status_writer import StatusWriter
from kubefirm.controller.runtime.sweep import Sweeper
from kubefirm.controller.runtime.watches import watch
from kubefirm.controller.telemetry.health import Health
from kubefirm.controller.telemetry.metrics import LEADER, CompanyGauges
from kubefirm.kube.client import Kube
from kubefirm.rules import tokens
from kubefirm.rules.billing import prices
from kubefirm.settings import ControllerSettings
from kubefirm.store import bindings, leadership
from kubefirm.store.database import Database
from kubefirm.store.work import companies

logger = logging.getLogger(__name__)


async def serve(settings: ControllerSettings, *, prepare: Callable[[], Awaitable[bytes]]) -> None:
    """`prepare` waits for the database, and returns the signing key."""
    # The API server stores JSON nested 10,000 deep, and one such object must not end a watch.
    sys.setrecursionlimit(25_000)
    # Until Kopf takes the signal over there is nothing to finish; and PID 1 has no default action for it.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, os._exit, 0)
    async with Kube.in_cluster() as kube:
        outages = OutageReporter(kube, settings.database_uri, namespaces=settings.namespaces)
        async with outages.running():
            await _run(settings, kube, outages, signing_key=await prepare())


async def _run(settings: ControllerSettings, kube: Kube, outages: OutageReporter, *, signing_key: bytes) -> None:
    prices.load()
    async with (
        Database(settings.database_uri, confined=False) as database,
        tls.renewed(settings.tls, server=False) as trust,
        aiohttp.ClientSession(
            settings.gateway_url,
            connector=aiohttp.TCPConnector(ssl=trust.ssl if trust else True),
            headers={"Authorization": f"Bearer {tokens.for_part(signing_key, 'controller')}"},
            timeout=aiohttp.ClientTimeout(total=3),
        ) as gateway,
    ):
        cluster_uid, health = await kube.cluster_uid(), Health()
        await bindings.claim(database, cluster_uid)
        time_zones = await companies.time_zones(database) & available_timezones()
        probes = await health.serve()
        campaign = leadership.campaign(settings.database_uri, cluster_uid)
        while not await anext(campaign):
            pass
        logger.info("leading")
        LEADER.set(1)
        REGISTRY.register(CompanyGauges(database, by_company=settings.company_metrics))

        cache, directory, policy = Cache(), SecretDirectory(gateway), AdmissionPolicy(kube)
        writer, generated = StatusWriter(kube, cache), GeneratedObjects(kube, database, cache, cluster_uid)
        pods = PodCache(kube)
        executor = JobExecutor(kube, database, cache, pods, settings, trust)
        runs = RunReconciler(database, executor, cluster_uid, start_deadline=span(settings.runs.start_deadline))
        pods.on_change = runs.queue.debounce  # no hurry: a run reports for itself, unless its pod fails
        reconciler = Reconciler(
            settings=settings,
            database=database,
            time_zones=time_zones,
            cache=cache,
            locations=Locations(kube, cluster_uid),
            directory=directory,
            writer=writer,
            runs=runs,
            generated=generated,
            policy=policy,
        )
        accounts = ServiceAccounts(kube, cache)

        def on_change(namespace: str, kind: str, name: str) -> None:
            reconciler.enqueue(namespace, kind, name)
            if kind == COMPANY.name:
                accounts.check(namespace)

        queues = [part.queue for part in (reconciler, writer, runs, generated, accounts)]
        if settings.otlp_endpoint:
            from kubefirm.controller.telemetry.traces import Traces

            traces = Traces(database, settings.otlp_endpoint)
            runs.on_release = traces.soon
            queues.append(traces.queue)
        sweeper = Sweeper(kube, database, cache, pods, reconciler, accounts, namespaces=settings.namespaces)
        cache.on_change, cache.on_version, policy.on_change = on_change, health.saw, sweeper.soon
        health.checks += [queue.fault for queue in queues]

        async def work() -> None:
            # Nothing is reconciled until the whole cluster has been listed.
            await asyncio.gather(sweeper.swept.wait(), policy.known.wait())
            await asyncio.gather(*(queue.run(workers=4) for queue in queues))

        parts = (
            _keep_leading(campaign),
            sweeper.listen(),
            sweeper.run(interval=settings.sweep_interval),
            directory.run(reconciler.enqueue),
            outages.clear(cache, reconciler.enqueue),
            policy.run(),
            abandoned_holds.run(database, kube, reconciler.enqueue, namespace=settings.namespace),
            retention.run(database, days=settings.transcript_days),
            work(),
        )
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(part) for part in parts]
            await watch(cache, pods, namespaces=settings.namespaces, on_stop=lambda: [t.cancel() for t in tasks])
        await probes.cleanup()


async def _keep_leading(campaign: AsyncIterator[bool]) -> None:
    while await anext(campaign):
        pass
    logger.warning("another controller leads now; starting again as the standby")
    # Not an exit, after which the kubelet would back off.
    os.execv(sys.executable, sys.orig_argv)
