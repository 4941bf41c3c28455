"""Our own folder on a remote: its marker, writing records, and folding old ones away."""

import json
import uuid
from contextlib import suppress

from qfsyncd import system
from qfsyncd.errors import Invalid, TooNew
from qfsyncd.saveset import manifest, record
from qfsyncd.saveset.identity import Blob, Files, Pair
from qfsyncd.saveset.manifest import Save
from qfsyncd.saveset.receipts import Target
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.connection import Connection, HashingSink
from qfsyncd.sync.state import Link
from qfsyncd.sync.survey import Survey

MARKER = f"{record.OURS}/remote.json"
KEPT_RECORDS = 20


def folder_ref(connection: Connection) -> str:
    """The remote's ID, from its marker, which is made if need be."""
    data = connection.get(MARKER, 4096)
    marker = {}
    with suppress(Invalid):  # a damaged marker holds nothing that a new one lacks
        marker = manifest.json_object(data or b"", MARKER)
    if (manifest.whole_number(marker.get("format")) or 0) > record.FORMAT:
        raise TooNew(f"The remote {connection.remote.address}", marker["format"], record.FORMAT)
    if isinstance(found := marker.get("id"), str) and found.strip():
        return connection.remote.folder_ref or found
    made = connection.remote.folder_ref or str(uuid.uuid4())
    connection.put_bytes(MARKER, json.dumps({"format": record.FORMAT, "id": made}).encode())
    return made


def target(campaign: Campaign, link: Link) -> Target:
    remote = campaign.connection.remote
    link.folder_ref = link.folder_ref or remote.folder_ref or folder_ref(campaign.connection)
    return Target(remote.provider, link.folder_ref, remote.folder_url)


def upload(
    survey: Survey, save: Save, lineage: list[Pair], staged: bytes | None, new: Files, replaced: Files
) -> str:
    """Upload and verify a record, or without `staged` a folded lineage. Returns its name."""
    campaign = survey.campaign
    connection = campaign.connection
    header = record.Header(
        campaign.kind.name,
        save.campaign_id,
        save.pair,
        campaign.settings.device_name,
        tuple(lineage),
        new,
        replaced,
    )
    with connection.spool() as file:
        name = record.write(file, header, staged, campaign.load)
        whole = HashingSink()
        for chunk in system.chunks(file):
            whole.write(chunk)
        file.seek(0)
        connection.put(f"{record.DIRECTORY}/{name}", file, whole.blob)
    return name


def covering(survey: Survey, save: Save, needed: set[Blob]) -> bool:
    """Whether an earlier try already left a record that does for this push."""
    return any(
        recorded and recorded.pair == save.pair and needed <= opened.blobs
        for opened, recorded in survey.open_records.values()
    )


def prune(survey: Survey, link: Link, save: Save, *, most: int | None) -> None:
    """After `save` is verified: fold the lineage, or remove records that a fold covers. A little each time."""
    campaign = survey.campaign
    names = {name: parsed for name in sorted(link.settled) if (parsed := record.parse_name(name))}
    folds = [name for name, parsed in names.items() if parsed.is_fold and name not in survey.damaged]
    old = [name for name, parsed in names.items() if not parsed.is_fold][:-KEPT_RECORDS]
    folded = names[folds[-1]].revision if folds else 0
    lost_fold = any(names[name].is_fold for name in survey.damaged if name in names)
    if lost_fold or (old and names[old[0]].revision > folded):
        lineage = campaign.history.lineage.before(save.pair.revision)
        folds.append(upload(survey, save, lineage, None, {}, {}))
        link.settled.append(folds[-1])
        folded = save.pair.revision
        if most and not lost_fold:
            return
    covered = [name for name in old if names[name].revision <= folded]
    spent = list(dict.fromkeys([*survey.damaged, *folds[:-1], *covered]))
    spent = [name for name in spent if name not in folds[-1:]][:most]
    campaign.connection.each(
        campaign.connection.remote.remove, [f"{record.DIRECTORY}/{name}" for name in spent]
    )
    link.settled = [name for name in link.settled if name not in spent]
