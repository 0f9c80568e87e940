"""The server outside Talk: who am I, what can it do, app passwords and Login Flow v2."""

import secrets
from typing import NamedTuple

from starlette.responses import HTMLResponse, JSONResponse, Response

from tests.support.simulator.accounts import LoginFlow
from tests.support.simulator.calls import OCS, Answer, Call, Endpoints, Refusal
from tests.support.simulator.chat_api import MAX_LENGTH
from tests.support.simulator.wire import json_response

FLOW = "/index.php/login/v2"
FLOW_SECONDS = 20 * 60

# As Talk 19 lists them: `chat-reference-id` is missing, although reference ids work.
_FEATURES = """
    audio video chat-v2 conversation-v4 guest-signaling empty-group-room guest-display-names
    multi-room-users favorites last-room-activity no-ping system-messages delete-messages mention-flag
    in-call-flags conversation-call-flags notification-levels invite-groups-and-mails
    locked-one-to-one-rooms read-only-rooms listable-rooms chat-read-marker chat-unread webinary-lobby
    start-call-flag chat-replies circles-support force-mute sip-support sip-support-nopin
    chat-read-status phonebook-search raise-hand room-description rich-object-sharing
    temp-user-avatar-api geo-location-sharing voice-message-sharing signaling-v3 publishing-permissions
    clear-history direct-mention-flag notification-calls conversation-permissions rich-object-list-media
    rich-object-delete unified-search chat-permission silent-send silent-call send-call-notification
    talk-polls breakout-rooms-v1 recording-v1 avatar chat-get-context single-conversation-status
    chat-keep-notifications typing-privacy remind-me-later bots-v1 markdown-messages media-caption
    session-state note-to-self recording-consent sip-support-dialout delete-messages-unlimited
    edit-messages silent-send-state chat-read-last federation-v1
"""
_NEW_FEATURES = """
    federation-v2 ban-v1 chat-reference-id mention-permissions edit-messages-note-to-self
    archived-conversations-v2 talk-polls-drafts download-call-participants email-csv-import
    conversation-creation-password call-notification-state-api schedule-meeting edit-draft-poll
    conversation-creation-all important-conversations unbind-conversation sip-direct-dialin
    dashboard-event-rooms mutual-calendar-events upcoming-reminders sensitive-conversations threads
    federated-shared-items message-expiration
"""
_NOTIFICATION_FEATURES = (
    "list get delete delete-all icons rich-strings action-web user-status exists test-push"
)


class Release(NamedTuple):
    nextcloud: str
    build: int
    talk: str
    features: str


RELEASES = {
    19: Release("29.0.6", 1, "19.0.0-beta.5", f"{_FEATURES} reactions"),
    22: Release("32.0.1", 2, "22.0.10", f"{_FEATURES} {_NEW_FEATURES} reactions"),
}

endpoints = Endpoints()


@endpoints.on("GET", "/status.php", "status")
def status(call: Call) -> Response:
    release = RELEASES[call.talk.version]
    return JSONResponse(
        {
            "installed": True,
            "maintenance": False,
            "needsDbUpgrade": False,
            "version": f"{release.nextcloud}.{release.build}",
            "versionstring": release.nextcloud,
            "edition": "",
            "productname": "Nextcloud",
            "extendedSupport": False,
        }
    )


@endpoints.on("GET", OCS + "/cloud/capabilities", "capabilities")
def capabilities(call: Call) -> Answer:
    release, settings = RELEASES[call.talk.version], call.talk.settings
    major, minor, micro = map(int, release.nextcloud.split("."))
    version = {"major": major, "minor": minor, "micro": micro, "string": release.nextcloud, "edition": ""}
    config = {
        "attachments": {"allowed": True, "folder": "/Talk"},
        "chat": {"max-length": MAX_LENGTH, "read-privacy": 0},
        "conversations": {"can-create": True},
    }
    apps: dict[str, object] = {
        "spreed": {"features": release.features.split(), "config": config, "version": release.talk},
        "files_sharing": {"api_enabled": settings.sharing},
    }
    if settings.notifications:
        apps["notifications"] = {"ocs-endpoints": _NOTIFICATION_FEATURES.split()}
    return Answer({"version": version, "capabilities": apps})


@endpoints.on("GET", OCS + "/cloud/user", "user")
def current_user(call: Call) -> Answer:
    name, home = call.user.display_name, call.user.home
    quota = {"quota": -3 if home.quota is None else home.quota, "used": home.used + home.trash_size}
    return Answer(
        {"id": call.user.id, "displayname": name, "display-name": name, "language": "en", "quota": quota}
    )


@endpoints.on("GET", OCS + "/profile/{user}", "profile")
def profile(call: Call) -> Answer:
    user = call.talk.accounts.find(call.text("user"))
    if not user or user in call.talk.accounts.disabled:
        raise Refusal(404)
    if not user.timezone:
        raise Refusal(400)
    return Answer({"userId": user.id, "timezone": user.timezone})


@endpoints.on("GET", "/index.php/avatar/{user}/{size}", "avatar")
def avatar(call: Call) -> Response:
    """Only the headers are real. Nextcloud 32 gives a disabled account a guest's picture."""
    if not (user := call.talk.accounts.find(call.text("user"))):
        return json_response([], 404)
    name = (
        "avatar.png" if user in call.talk.accounts.disabled and call.talk.version >= 22 else "avatar.64.png"
    )
    return Response(media_type="image/png", headers={"Content-Disposition": f'inline; filename="{name}"'})


@endpoints.on("GET", OCS + "/core/getapppassword", "account")
def issue_app_password(call: Call) -> Answer:
    if call.signed_in.is_app_password:
        raise Refusal(403, "You cannot request an new apppassword with an apppassword")
    credential = call.talk.accounts.issue_app_password(call.user, call.login or call.user.login)
    return Answer({"apppassword": credential.password})


@endpoints.on("DELETE", OCS + "/core/apppassword", "account")
def revoke_app_password(call: Call) -> Answer:
    if not call.signed_in.is_app_password:
        raise Refusal(403, "no app password in use")
    call.talk.accounts.revoke(call.signed_in)
    return Answer()


@endpoints.on("POST", FLOW, "login")
def start_login(call: Call) -> Response:
    token = secrets.token_hex(64)
    page = f"{call.talk.overwritten_url or call.talk.url}{FLOW}/flow/{secrets.token_hex(64)}"
    call.talk.accounts.flows[token] = LoginFlow(page, call.talk.now(), call.headers.get("User-Agent", ""))
    return json_response({"poll": {"token": token, "endpoint": f"{call.talk.url}{FLOW}/poll"}, "login": page})


@endpoints.on("GET", FLOW + "/flow/{flow}", "login")
def login_page(call: Call) -> Response:
    return HTMLResponse("<p>This is a simulator: grant access with <code>grant_login</code>.</p>")


@endpoints.on("POST", FLOW + "/poll", "login")
def finish_login(call: Call) -> Response:
    flows, token = call.talk.accounts.flows, call.params.get("token", "")
    flow = flows.get(token)
    if not flow or not flow.granted or flow.started < call.talk.now() - FLOW_SECONDS:
        return json_response([], 404)
    del flows[token]  # the password is handed over once
    granted = flow.granted
    return json_response(
        {"server": call.talk.url, "loginName": granted.login, "appPassword": granted.password}
    )
