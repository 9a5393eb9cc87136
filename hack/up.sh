#!/usr/bin/env bash
# Deploys the working tree to the development cluster. Arguments go to `helm upgrade`.
set -euo pipefail
. hack/steps.sh
CLUSTER_FLAVOUR=$(hack/cluster.sh flavour)
export CLUSTER_FLAVOUR KUBECONFIG=$PWD/.dev/kubeconfig

system() { kubectl --namespace kubefirm-system "$@"; }

standin() {
  sed "s|localhost/kubefirm-testbed:dev|$(cat .dev/images/testbed)|" hack/standin.yaml | kubectl apply -f -
}

chart() {
  local options=(--values "${VALUES:-hack/values.yaml}" --set-string "image.tag=$(cut -d: -f2 .dev/images/kubefirm)")
  [ "$CLUSTER_FLAVOUR" = kind ] || options+=(--set "postgres.image=$(cat .dev/images/postgres)")
  # The hook only makes the password, and takes seconds to find it there.
  if system get secret kubefirm-postgres >/dev/null 2>&1; then options+=(--no-hooks); fi
  # An interrupted run leaves a revision that would block this one.
  system delete secret --selector 'owner=helm,name=kubefirm,status in (pending-install,pending-upgrade)'
  if ! helm upgrade --install kubefirm charts/kubefirm --namespace kubefirm-system --force-conflicts \
    --history-max 3 --wait --timeout "${WAIT:-5m}" "${options[@]}" "$@"; then
    system get pods
    system get events --field-selector type=Warning --sort-by lastTimestamp | tail -n 10
    system logs --selector app.kubernetes.io/name=kubefirm --prefix --tail 25 --ignore-errors
    return 1
  fi
  kubectl --namespace kubefirm-standin rollout status deployment/standin --timeout "${WAIT:-5m}"
}

hack/cluster.sh up
hack/images.sh kubefirm testbed postgres
step "Deploying the stand-in provider" standin
step "Deploying the chart" chart "$@"
echo "Kubefirm is up. For kubectl and helm: . .dev/env"
