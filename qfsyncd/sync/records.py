"""Our own folder on a remote: writing records, and folding old ones away."""

from qfsyncd import system
from qfsyncd.saveset import record
from qfsyncd.saveset.identity import Blob, Files, Pair
from qfsyncd.saveset.manifest import Save
from qfsyncd.saveset.receipts import Target
from qfsyncd.sync import marker
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.connection import HashingSink
from qfsyncd.sync.state import Link
from qfsyncd.sync.survey import Survey

KEPT_RECORDS = 20


def target(campaign: Campaign, link: Link) -> Target:
    remote = campaign.connection.remote
    link.folder_ref = link.folder_ref or remote.folder_ref or marker.folder_ref(campaign.connection)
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
    """Once `save` is verified: fold the lineage, or remove a few of the records that a fold covers."""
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
