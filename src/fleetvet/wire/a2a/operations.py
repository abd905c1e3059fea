"""A2A's operations, and what each version and binding calls them."""

from typing import NamedTuple


class Operation(NamedTuple):
    method: str
    old_method: str
    route: str  # HTTP+JSON's verb and path
    old_route: str = ""  # if 0.3 differs by more than its /v1


OPERATIONS = {
    "send": Operation("SendMessage", "message/send", "POST /message:send"),
    "stream": Operation("SendStreamingMessage", "message/stream", "POST /message:stream"),
    "get": Operation("GetTask", "tasks/get", "GET /tasks/{id}"),
    "cancel": Operation("CancelTask", "tasks/cancel", "POST /tasks/{id}:cancel"),
    "list": Operation("ListTasks", "tasks/list", "GET /tasks"),
    "subscribe": Operation(
        "SubscribeToTask", "tasks/resubscribe", "POST /tasks/{id}:subscribe", "GET /tasks/{id}:subscribe"
    ),
    "push configs": Operation(
        "ListTaskPushNotificationConfigs",
        "tasks/pushNotificationConfig/list",
        "GET /tasks/{id}/pushNotificationConfigs",
    ),
    # These three are only ever sent in 1.0.
    "create config": Operation(
        "CreateTaskPushNotificationConfig", "", "POST /tasks/{id}/pushNotificationConfigs"
    ),
    "get config": Operation(
        "GetTaskPushNotificationConfig", "", "GET /tasks/{id}/pushNotificationConfigs/{config}"
    ),
    "delete config": Operation(
        "DeleteTaskPushNotificationConfig", "", "DELETE /tasks/{id}/pushNotificationConfigs/{config}"
    ),
    "extended card": Operation(
        "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard", "GET /extendedAgentCard", "GET /card"
    ),
}
