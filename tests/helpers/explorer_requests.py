"""Requests to an explorer that a test has started."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

JSON = {"Content-Type": "application/json"}


def send(address, path, body=None, headers=None):
    """The path goes as it is written."""
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def ask(address, route, **question):
    status, answer, _ = send(address, f"/ask/{route}", json.dumps(question), JSON)
    assert status == 200, answer
    return json.loads(answer)
