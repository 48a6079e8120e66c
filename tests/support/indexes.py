"""The four indexes on loopback, with the replies and limits that their documents state."""

import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

NAMES = ("arxiv", "openalex", "crossref", "semantic-scholar")


def paper(title, author="Ada Lovelace", year=2020, **ids):
    """`ids` are `doi`, `arxiv`, `pdf` (a path on this server) and `retracted`."""
    return {"title": title, "author": author, "year": year, **ids}


def feed(entries, total, start=0):
    return (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom" '
        'xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">'
        f"<opensearch:totalResults>{total}</opensearch:totalResults>"
        f"<opensearch:startIndex>{start}</opensearch:startIndex>{entries}</feed>"
    )


class Indexes:
    def __init__(self):
        self.papers = {name: [] for name in NAMES}
        self.files = {}  # By path.
        self.faults = {name: [] for name in (*NAMES, "files")}  # (status, headers, body), first.
        self.requests = []  # (index, time, parameters, headers)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.indexes = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def settings(self):
        return {name: {"url": f"{self.url}/{name}", "seconds_between": 0.01} for name in NAMES}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def asked(self, index):
        return [request[1:] for request in self.requests if request[0] == index]

    def answer(self, whole, query, headers):
        index, _, path = whole[1:].partition("/")
        self.requests.append((index, time.time(), query, headers))
        if self.faults[index]:
            return self.faults[index].pop(0)
        if whole in self.files:
            return 200, {}, self.files[whole]
        reply = getattr(self, f"_{index.replace('-', '_')}")(self.papers.get(index), path, query)
        return (404, {}, {"error": "Not found"}) if reply is None else (200, {}, reply)

    def _files(self, *_):
        return None

    def _arxiv(self, papers, path, query):
        if path != "api/query":
            return None
        if "id_list" in query:
            papers = [p for p in papers if p["arxiv"].startswith(query["id_list"])]
        start = int(query.get("start", 0))
        entries = "".join(
            f"<entry><id>http://arxiv.org/abs/{p['arxiv']}</id><title>{escape(p['title'])}</title>"
            f"<published>{p['year']}-01-01T00:00:00Z</published><summary> An\n abstract.</summary>"
            f"<author><name>{p['author']}</name></author>"
            + (f"<arxiv:doi>{p['doi']}</arxiv:doi>" if "doi" in p else "")
            + "</entry>"
            for p in papers[start : start + int(query.get("max_results", 10))]
        )
        return feed(entries, len(papers), start)

    def _openalex(self, papers, path, query):
        works = [
            {
                "id": f"https://openalex.org/W{n}",
                "doi": f"https://doi.org/{p['doi']}" if "doi" in p else None,
                "title": p["title"],
                "publication_year": p["year"],
                "authorships": [{"author": {"display_name": p["author"]}}],
                "is_retracted": p.get("retracted", False),
                "primary_location": None,
                "open_access": {"oa_url": self.url + p["pdf"] if "pdf" in p else None},
                "abstract_inverted_index": {"second": [1], "First": [0]} if n % 2 == 0 else None,
            }
            for n, p in enumerate(papers)
        ]
        if path.startswith("works/doi:"):
            return next((w for w in works if (w["doi"] or "").lower().endswith(path[10:])), None)
        size, start = int(query.get("per_page", 25)), int(query["cursor"].strip("*c") or 0)
        assert size <= 100
        chosen = works[start : start + size]
        meta = {"count": len(works), "next_cursor": f"c{start + size}" if chosen else None}
        return {"meta": meta, "results": chosen}

    def _crossref(self, papers, path, query):
        works = [
            {
                "DOI": p["doi"],
                "title": [p["title"]],
                "author": [dict(zip(("given", "family"), p["author"].split(), strict=True))],
                "container-title": ["The Journal"],
                "issued": {"date-parts": [[p["year"]]]},
                "abstract": "<jats:p>An abstract.</jats:p>",
            }
            for p in papers
        ]
        if path != "works":
            work = next((w for w in works if path == f"works/{w['DOI'].lower()}"), None)
            return work and {"status": "ok", "message-type": "work", "message": work}
        size, start = int(query.get("rows", 20)), int(query["cursor"].strip("*+/") or 0)
        message = {"items": works[start : start + size], "total-results": len(works)}
        message["next-cursor"] = f"+/{start + size}"  # It never runs out.
        return {"status": "ok", "message-type": "work-list", "message": message}

    def _semantic_scholar(self, papers, path, query):
        size, start = int(query["limit"]), int(query["offset"])
        assert size <= 100 and start + size <= 1000
        papers = [] if "-" in query["query"] else papers
        data = [
            {
                "paperId": str(n),
                "title": p["title"],
                "year": p["year"],
                "authors": [{"name": p["author"]}],
                "externalIds": {"DOI": p.get("doi"), "ArXiv": p.get("arxiv")},
                "openAccessPdf": None,
            }
            for n, p in enumerate(papers[start : start + size])
        ]
        reply = {"total": len(papers), "offset": start, **({"data": data} if data else {})}
        return reply | ({"next": start + size} if start + size < len(papers) else {})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        status, headers, body = self.server.indexes.answer(unquote(url.path), query, self.headers)
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {**headers, "content-length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def serving(lab):
    """The body of a fixture."""
    indexes = Indexes()
    lab.configure(index=indexes.settings())
    yield indexes
    indexes.close()
    shutil.rmtree(lab.root / ".openlab/indexes", ignore_errors=True)  # The pauses that they asked.
