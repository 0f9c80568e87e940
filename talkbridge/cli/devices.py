"""`talkbridge devices`: lists, trusts and revokes phones."""

import sys
from typing import Annotated

import typer

from talkbridge.cli.options import ConfigOption, open_state
from talkbridge.cli.terminal import fail, local_minute, plain
from talkbridge.store.devices import Device, DeviceTable

app = typer.Typer(help="List, trust and revoke the phones that sign approvals.", no_args_is_help=True)

DeviceId = Annotated[str, typer.Argument(metavar="ID", help="As `talkbridge devices list` shows it.")]


@app.command("list")
def list_devices(config: ConfigOption = None) -> None:
    """Show each phone's id, status, user and key."""
    with open_state(config) as (_, store):
        devices = store.devices.all()
    for device in devices:
        facts = f"user={device.user} key={device.key_name} face_id={'yes' if device.face_id_key else 'no'}"
        since = f"since {local_minute(device.changed_at)}"
        print(plain(f"{device.id}  {device.status:<7}  {facts}  {since}"))
    if not devices:
        print("No phones. Snag registers one when it connects with a key that can approve.", file=sys.stderr)


@app.command()
def trust(device_id: DeviceId, config: ConfigOption = None) -> None:
    """Let a pending phone sign approvals. Ask its owner first whether they have just set it up."""
    with open_state(config) as (_, store), store.transaction():
        devices = store.devices
        device = _find(devices, device_id)
        if device.status == "revoked":
            fail(
                f"{device.id} was revoked: remove the server in Snag and add it again, then trust that phone"
            )
        devices.set_status(device, "active")
    print(plain(f"{device.id} now signs approvals for {device.user}."))


@app.command()
def revoke(device_id: DeviceId, config: ConfigOption = None) -> None:
    """Stop a phone's signatures from counting, at once."""
    with open_state(config) as (_, store), store.transaction():
        devices = store.devices
        device = _find(devices, device_id)
        devices.set_status(device, "revoked")
    print(f"Revoked {device.id}. If the phone is lost, also revoke the key that it holds: {device.key_name}.")


def _find(devices: DeviceTable, device_id: str) -> Device:
    return devices.get(device_id) or fail(f"no phone has the id {device_id}: see `talkbridge devices list`")
