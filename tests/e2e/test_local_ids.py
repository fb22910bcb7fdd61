"""A wide id in a path, over a real connection to the local gateway."""

from urllib.parse import quote

from tests.support.stack import client_for
from twotier.models.ids import to_segment


def test_both_ways_to_write_an_id_in_a_path_name_one_session(stack):
    name = "José +1 100%41?a#b"
    with client_for(stack) as client:
        said = {"messages": [{"role": "user", "content": "Hello."}]}
        client.post(f"/v1/sessions/{quote(name)}/messages", json=said).raise_for_status()
        assert client.get(f"/v1/sessions/{to_segment(name)}").json()["id"] == name
