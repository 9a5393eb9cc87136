"""Names that the server and the plugin share. This imports nothing, since the plugin must start fast."""

GROUP = "kubefirm.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
PLURALS = {"Company": "companies", "Agent": "agents", "Issue": "issues"}

AGENT_LABEL = f"{GROUP}/agent"
ISSUE_LABEL = f"{GROUP}/issue"
ORIGIN_LABEL = f"{GROUP}/origin"
RUN_LABEL = f"{GROUP}/run"

# Rightless ServiceAccounts in each company's namespace. A token of one is what the gateway takes as proof
# that RBAC lets its holder read the company's history, or add to its knowledge.
READER_ACCOUNT = "kubefirm-reader"
INGESTER_ACCOUNT = "kubefirm-ingester"
READ_AUDIENCE = "kubefirm-read"
READ_HEADER = "Kubefirm-Token"  # the API server's service proxy strips Authorization
READ_ROOT = "/read"

# A ClusterRole that every user may get, and its annotation that names the release's namespace.
DISCOVERY_ROLE = "kubefirm-discovery"
RELEASE_ANNOTATION = f"{GROUP}/release-namespace"
GATEWAY_ANNOTATION = f"{GROUP}/gateway"  # its name at the service proxy, which says whether it has TLS
