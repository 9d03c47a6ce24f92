"""Loopback mocks of the web services that the built-in tools use."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@contextmanager
def serve(respond):
    """Serve `respond(path, params)`: a JSON value, or (status, body, headers).

    The server has `.url`, and `.requests`: a list of (path, params, headers).
    """

    class ServiceHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            params = dict(parse_qsl(url.query, keep_blank_values=True))
            server.requests.append((url.path, params, self.headers))
            reply = respond(url.path, params)
            status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            with suppress(ConnectionError):  # The client may have timed out.
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), ServiceHandler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def handle_mediawiki(articles, redirects=None):
    """Respond as the MediaWiki API does, from {title: text} and {other name: title}."""
    names = {name.lower(): title for name, title in (redirects or {}).items()}
    names |= {title.lower(): title for title in articles}

    def respond(path, params):
        assert (params["action"], params["formatversion"]) == ("query", "2")
        if params.get("list") == "search":
            words = params["srsearch"].lower().split()
            hits = [t for t in articles if any(w in f"{t} {articles[t]}".lower() for w in words)]
            matches = [{"ns": 0, "title": title} for title in hits[: int(params["srlimit"])]]
            return {"batchcomplete": True, "query": {"search": matches}}
        if not (title := names.get(params["gsrsearch"].lower())):
            return {"batchcomplete": True}
        page = {"pageid": 1, "ns": 0, "title": title, "index": 1, "extract": articles[title]}
        if "may refer to" in articles[title]:
            page["pageprops"] = {"disambiguation": ""}
        return {"batchcomplete": True, "query": {"pages": [page]}}

    return respond


def handle_open_meteo(places):
    """Respond as Open-Meteo does, for a list of geocoder records. It rains everywhere."""
    weather = {
        "temperature_2m": 7.5,
        "wind_speed_10m": 12.0,
        "temperature_2m_max": 9.1,
        "temperature_2m_min": 0.0,
        "precipitation_sum": 4.2,
        "weather_code": 61,
    }

    def respond(path, params):
        if path == "/v1/search":
            matches = [place for place in places if place["name"].lower() == params["name"].lower()]
            return {"results": matches} if matches else {"generationtime_ms": 0.1}
        if "current" in params:
            return {"current": {name: weather[name] for name in params["current"].split(",")}}
        daily = {name: [weather[name]] for name in params["daily"].split(",")}
        return {"daily": {"time": [params["start_date"]], **daily}}

    return respond
