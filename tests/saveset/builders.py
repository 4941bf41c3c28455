"""Small saves and odd JSON, for the tests of the contract."""

import copy

from hypothesis import strategies as st

from qfsyncd.saveset import revision
from qfsyncd.saveset.identity import blob_of

POSITION = (1, {"id": "session-001:scene-001", "label": "Dusk"})
CONTENT = {"game-state.json": b"{}", "characters/iñés.md": "# Iñés\n".encode(), "dm/empty.md": b""}

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


def save_after(previous=None, content=CONTENT, **options):
    document = previous.document if previous else {"schemaVersion": 2, "campaignId": "ours"}
    files = {path: blob_of(data) for path, data in content.items()}
    return revision.next_save(document, files, POSITION, **{"when": 0, "root": "/games"} | options)


def places(value, route=()):
    """The route to every value inside a JSON document."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*route, key)
        yield from places(child, (*route, key))


def replaced(document, route, value):
    changed = holder = copy.deepcopy(document)
    for key in route[:-1]:
        holder = holder[key]
    holder[route[-1]] = value
    return changed
