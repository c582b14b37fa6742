"""Reading what a page or an export says."""

import csv
import html
import io
import re

from bs4 import BeautifulSoup


def words(response):
    """A page's text, without its tags, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def csv_rows(response):
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.text)))


def text_of(client, selector):
    found = BeautifulSoup(client.get("/").text, "html.parser").select_one(selector)
    return " ".join(found.text.split())
