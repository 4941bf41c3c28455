"""A worker's remote tasks: their order, and their failures."""

from collections import Counter
from unittest.mock import Mock

from qfsyncd.daemon.events import Stream
from qfsyncd.daemon.task import EventSink
from qfsyncd.daemon.transfers import HistorySync, Media, Transfers
from qfsyncd.daemon.worker import Worker
from qfsyncd.sync import cycle, save


def test_a_round_of_attachments_waits_for_the_push_and_is_made_once(laptop, monkeypatch):
    laptop.game.turn()
    with laptop.opened() as campaign:
        save.save(campaign)
        sink, transfer = EventSink("camp", Stream(), Counter()), cycle.transfer
        media, history = Media(campaign, sink), HistorySync(campaign, sink, print)
        history.stop()

        def with_a_picture_kept_meanwhile(*arguments):
            media.request()
            result = transfer(*arguments)
            assert (media.job.busy_since, media.job.runs) == (None, 0)
            return result

        monkeypatch.setattr(cycle, "transfer", with_a_picture_kept_meanwhile)
        monkeypatch.setattr(media, "work", lambda: None)
        Transfers(campaign, sink, media, history).work()
        assert media.job.join(None) and media.job.runs == 1


def test_an_unusable_history_is_no_crash_in_following_up_a_move(laptop):
    with laptop.opened() as campaign:
        campaign.history.db.run("PRAGMA user_version = 99")
    with laptop.opened() as campaign:
        worker = Worker(Mock(stream=Stream()), campaign, None)
        assert worker._noting.submit().exception(30) is None
        worker.stop()
        assert worker.finish(None)
