"""A view's words, with no server and no browser."""

from html import unescape
from re import sub

from openlab.show import pages
from openlab.show.links import Links
from openlab.show.source import Source
from openlab.workspace import Workspace


def html_at(lab, path):
    with Source(Workspace(lab.root)).reading() as reading:
        return pages.whole(reading, Links("token"), path, {})


def words_at(lab, path):
    return " ".join(unescape(sub("<[^>]*>", " ", html_at(lab, path))).split())
