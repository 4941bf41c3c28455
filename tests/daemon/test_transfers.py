"""The order of a worker's remote tasks."""

from collections import Counter

from qfsyncd.daemon.events import Stream
from qfsyncd.daemon.task import EventSink
from qfsyncd.daemon.transfers import HistorySync, Media, Transfers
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
