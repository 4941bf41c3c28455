"""A poll that finds nothing new comes before every prompt, so it does little."""

from unittest.mock import patch

from qfsyncd.history.database import Database
from qfsyncd.sync import cycle, save


def queries_of_a_poll(campaign):
    cycle.sync(campaign)
    with patch.object(Database, "rows", autospec=True, side_effect=Database.rows) as rows:
        cycle.transfer(campaign, "least")
    return rows.call_count


def test_a_poll_makes_no_more_queries_after_more_turns(laptop):
    counts = []
    with laptop.opened() as campaign:
        for turns in (2, 6):
            for _ in range(turns):
                laptop.game.turn()
                save.save(campaign)
            counts.append(queries_of_a_poll(campaign))
    assert counts[1] <= counts[0]


def test_a_manifest_that_both_sides_have_is_parsed_once(laptop):
    with laptop.opened() as campaign:
        save.save(campaign)
        cycle.transfer(campaign, "least")
        assert campaign.remote_cache.manifest[1] is campaign.local_cache.parsed.save
