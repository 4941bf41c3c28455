"""The exchange of attachments with the remote. It follows the save, and one file's failure stops no other."""

from contextlib import closing
from functools import partial

from qfsyncd import system
from qfsyncd.history.remote_attachments import ExchangeState
from qfsyncd.problems import Problem
from qfsyncd.sync import push
from qfsyncd.sync.attachments import log, rewind
from qfsyncd.sync.attachments import receive as receiving
from qfsyncd.sync.attachments.keep import keep
from qfsyncd.sync.attachments.remote import RemoteStore
from qfsyncd.sync.attachments.round import Carried, Round
from qfsyncd.sync.attachments.send import Sender
from qfsyncd.sync.campaign import Campaign
from qfsyncd.sync.save import drop_media
from qfsyncd.sync.transfer import transferring
from qfsyncd.sync.worktree import is_replaced

_AWAIT_LISTING_SECONDS = 120


def carry(campaign: Campaign, *, receive: bool, list_all: bool = False, unasked: bool = False) -> Carried:
    """Exchange attachments, and push a save without media if a `complete` one stands in the way.

    A file that cannot be copied is raised once all others have been, unless the exchange is `unasked`.
    """
    one_round = partial(exchange, campaign, receive=receive, unasked=unasked)
    carried = one_round(list_all=list_all)
    if "listed" in carried.left.values() and _push_without_media(campaign):
        first, carried = carried, one_round()
        carried.sent += first.sent
        carried.received += first.received
        carried.notes += first.notes
    if carried.failure and not unasked:
        raise carried.failure
    return carried


def exchange(
    campaign: Campaign,
    *,
    send: bool = True,
    receive: bool = False,
    list_all: bool = False,
    unasked: bool = False,
    deep: bool = False,
) -> Carried:
    """Read the remote's log, then receive and send. A file that fails is in the result, and is not raised.

    The daemon's rounds are `unasked`: it has run `keep` itself, it lists the remote's files only with
    `list_all`, and it gives a carrier time to catch up. `deep` reads every file on the remote.
    """
    address, tables = campaign.config.remote, campaign.history.remote_attachments
    if not (address and campaign.kind.media_directories and campaign.root.is_dir()):
        return Carried()
    with campaign.lock("media"):
        campaign.consent.require()
        notes = [] if unasked else keep(campaign).notes
        state = _state(campaign, address)
        damaged = log.read(campaign, deep=deep)
        _drop_second_listings(campaign)
        with closing(RemoteStore(campaign, deep=deep)) as store:
            run = Round(campaign, state, store, unasked=unasked)
            run.carried.notes += notes
            try:
                _run(run, send=send, receive=receive, is_audit=list_all or deep or not unasked)
                _handle_damaged_log(run, damaged, may_remove=deep and send)
            except BaseException:
                run.waits = state.waits | run.waits
                raise
            finally:
                state.waits = run.waits
                tables.set_state(state)
    return _result(run)


def _drop_second_listings(campaign: Campaign) -> None:
    """Forget our unsent listings of saves that the remote has listed as fully.

    A copied folder, or one whose history was lost, is listed as it is now. The save's maker knew better.
    """
    tables = campaign.history.attachments
    if not (rivals := tables.rival_listings()):
        return
    published = campaign.history.remote_attachments.published()
    if unsent := {one for one, other in rivals if one not in published and other in published}:
        with campaign.lock("index"):
            tables.drop_listings(unsent)


def _run(run: Round, *, send: bool, receive: bool, is_audit: bool) -> None:
    local, link = run.campaign.local(), run.campaign.link_state()
    condition = link.outcome.condition
    is_apart = condition in ("conflict", "behind") or bool(local.trouble or local.intent or local.interrupted)
    has_unsent = any(key not in run.published for key in run.changes)
    is_apart = is_apart or (has_unsent and is_replaced(run.campaign))
    if local.may_be_partial:  # any of its files may be cut off
        is_apart, send = True, False
    # Until our newest save is there, it may yet turn out to be in conflict.
    is_pushed = not condition and (link.verified.seq == local.latest_stored or not run.unasked)
    is_apart = is_apart or receiving.wait_for_saves(run)
    if is_audit:
        run.list_remote()
    receiving.compare_shorter(run)
    if not is_apart:
        run.record(rewind.finish_late(run.campaign))
    receiving.finish_rewind(run)
    if not is_apart:
        receiving.adopt_unknown_media(run, receive=receive)
        receiving.follow_pulled_rewind(run)
        receiving.prefer_kept_side(run)
        receiving.refuse_cut_off(run)
        receiving.replace_stale(run)
        contested = receiving.mend_cut_off(run) | receiving.keep_both(run)
        receiving.put_into_folder(run, only=None if receive else contested)
    Sender(run, may_write=send and (is_apart or is_pushed), is_apart=is_apart, is_audit=is_audit).send()


def _handle_damaged_log(run: Round, damaged: list[str], *, may_remove: bool) -> None:
    """Name the log's damaged files. `verify` moves them away, having sent again all that we know."""
    rewritten = run.campaign.history.remote_attachments.log_names() if damaged else ()
    for path in damaged:
        if path.rpartition("/")[2] in rewritten:
            continue
        if may_remove:
            run.store.archive(path)
        else:
            run.wait(path, "unread", Problem.of("media-log-damaged", campaign=run.campaign.name))


def _result(run: Round) -> Carried:
    carried = run.carried
    carried.sent, carried.received = sorted(set(carried.sent)), sorted(carried.received)
    carried.left = {path: wait.cause for path, wait in sorted(run.waits.items()) if wait.cause != "stray"}
    delays = [*map(run.delay, run.waits.values()), _until_listing(run.campaign)]
    carried.again_in = min((max(delay, 0.25) for delay in delays if delay is not None), default=None)
    return carried


def _until_listing(campaign: Campaign) -> float | None:
    """Return when to look again for the attachments of a save that was just pulled, if they have not come."""
    history = campaign.history
    head = history.entry(campaign.local().latest_stored)
    if not (head and history.packs.is_taken(head.pair)) or history.attachments.listing_id(head):
        return None
    waited = abs(system.now() - head.kept_at)
    return waited / 2 if waited < _AWAIT_LISTING_SECONDS else None


def _push_without_media(campaign: Campaign) -> bool:
    """Replace a `complete` save on the remote, so that a file which it lists may change."""
    if campaign.config.follow:
        return False
    with transferring(campaign) as sync_state:
        # While the remote has a newer save, a revision of ours would be a conflict that nobody played.
        ended = push.send(campaign, sync_state)
        if isinstance(ended, push.Blocked) or not ended.pair:
            return False
        drop_media(campaign)
        return isinstance(push.send(campaign, sync_state), push.Pushed)


def allow_own_files(campaign: Campaign) -> bool:
    """Record that the player agrees to send their own files to the linked remote. Return if that is new."""
    tables, address = campaign.history.remote_attachments, campaign.config.remote
    if not address or tables.state(address).sends_own_files:
        return False
    with campaign.lock("media"):
        state = _state(campaign, address)
        state.sends_own_files = True
        tables.set_state(state)
    return True


def _state(campaign: Campaign, address: str) -> ExchangeState:
    """Return the exchange's state, and forget all that was known if it is not this remote's."""
    tables = campaign.history.remote_attachments
    if (state := tables.state(address)).address != address:
        tables.reset(state := ExchangeState(address))
    return state
