"""The providers' APIs, one module per endpoint. All of it is parsing: nothing here does I/O."""

from kubefirm.gateway.dialects.chat import Chat
from kubefirm.gateway.dialects.checks import BadRequest
from kubefirm.gateway.dialects.conversation import Message, ToolCall
from kubefirm.gateway.dialects.dialect import Dialect
from kubefirm.gateway.dialects.embeddings import Embeddings
from kubefirm.gateway.dialects.errors import error_body, error_message
from kubefirm.gateway.dialects.headers import upstream_headers
from kubefirm.gateway.dialects.messages import Messages
from kubefirm.gateway.dialects.reader import Reader
from kubefirm.gateway.dialects.responses import Responses

__all__ = [
    "DIALECTS",
    "BadRequest",
    "Dialect",
    "Message",
    "Reader",
    "ToolCall",
    "error_body",
    "error_message",
    "upstream_headers",
]

DIALECTS: tuple[Dialect, ...] = (
    Chat(),
    Responses(),
    Embeddings(),
    Messages(),
)
